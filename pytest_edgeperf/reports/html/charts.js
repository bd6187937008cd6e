"use strict";

function quantity(value, unit) {
  const steps = unit === "us" ? [["s", 1e6], ["ms", 1e3]] : [];
  const [name, size] = steps.find((step) => Math.abs(value) >= step[1]) ?? [unit, 1];
  return `${unit === "us" ? Number((value / size).toPrecision(3)) : Math.round(value)} ${name}`;
}

function signed(value, unit) {
  return (value > 0 ? "+" : "") + quantity(value, unit);
}

// A canvas cannot resolve light-dark(), but an element can.
function colour(name) {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = `var(--${name})`;
  const resolved = getComputedStyle(probe).color;
  probe.remove();
  return resolved;
}

const CHARTS = {
  waterfall({ waterfall, unit }) {
    let level = 0;
    const spans = waterfall.map(([, delta]) => [level, (level += delta)]);
    const bars = [...waterfall, ["total", level]];
    const shade = (delta) => colour(delta > 0 ? "bad" : "good");
    const short = (name) => (name.length > 24 ? `\u2026${name.slice(-23)}` : name);
    return {
      type: "bar",
      data: {
        labels: bars.map(([name, delta]) => [short(name), signed(delta, unit)]),
        datasets: [{
          data: [...spans, [0, level]],
          backgroundColor: [...waterfall.map(([, delta]) => shade(delta)), colour("quiet")],
          minBarLength: 2,
          maxBarThickness: 26,
        }],
      },
      options: {
        indexAxis: "y",
        scales: {
          x: { ticks: { maxTicksLimit: 6, callback: (value) => signed(value, unit) } },
          y: { grid: { display: false }, ticks: { autoSkip: false } },
        },
        plugins: {
          tooltip: {
            callbacks: {
              title: ([item]) => bars[item.dataIndex][0],
              label: (item) => signed(bars[item.dataIndex][1], unit),
            },
          },
        },
      },
    };
  },

  distributions({ distributions, unit }) {
    const looks = [
      { label: "before", borderColor: colour("quiet"), borderDash: [6, 4] },
      { label: "now", borderColor: colour("plain") },
    ];
    const datasets = distributions.map((times, side) => ({
      ...looks[side],
      data: times.map((x, step) => ({ x, y: (100 * step) / (times.length - 1) })),
      showLine: true,
      pointRadius: 0,
      borderWidth: 2,
    }));
    // One slow outlier would squeeze all the rest into a corner.
    const ends = distributions.map((times) => Math.min(times.at(-1) ?? 0, 1.5 * (times.at(-3) ?? Infinity)));
    return {
      type: "scatter",
      data: { datasets: datasets.filter((set) => set.data.length > 1) },
      options: {
        scales: {
          x: { max: Math.max(...ends), ticks: { maxTicksLimit: 6, includeBounds: false, callback: (value) => quantity(value, unit) } },
          y: { min: 0, max: 100, ticks: { stepSize: 25, callback: (value) => `${value}%` } },
        },
        plugins: {
          legend: { display: true, labels: { boxHeight: 0 } },
          tooltip: { callbacks: { label: ({ raw }) => `${Math.round(raw.y)}%: ${quantity(raw.x, unit)}` } },
        },
      },
    };
  },

  trend({ trend, unit }) {
    return {
      type: "line",
      data: {
        labels: trend.map((run) => run.label),
        datasets: [{
          data: trend.map((run) => run.total),
          borderColor: colour("plain"),
          borderWidth: 2,
          pointStyle: trend.map((run) => (run.marked ? "triangle" : "circle")),
          pointRadius: trend.map((run) => (run.marked ? 8 : 3)),
          pointBackgroundColor: trend.map((run) => colour(run.marked ? "bad" : "plain")),
        }],
      },
      options: {
        scales: {
          x: { offset: true, ticks: { maxRotation: 0, maxTicksLimit: 5, callback: (index) => trend[index].label.split(/[ ,]/)[0] } },
          y: { beginAtZero: true, ticks: { maxTicksLimit: 6, callback: (value) => quantity(value, unit) } },
        },
        plugins: { tooltip: { callbacks: { label: (item) => quantity(item.raw, unit) } } },
      },
    };
  },
};

function drawCharts(details, data) {
  Object.assign(Chart.defaults, { animation: false, maintainAspectRatio: false, color: colour("quiet") });
  Chart.defaults.scale.grid.color = colour("rule");
  Chart.defaults.plugins.legend.display = false;
  Chart.defaults.interaction.intersect = false;
  for (const canvas of details.querySelectorAll("canvas")) {
    Chart.getChart(canvas)?.destroy();
    new Chart(canvas, CHARTS[canvas.dataset.chart](data));
  }
}
