"use strict";

function quantity(value, unit) {
  const steps = unit === "us" ? [["s", 1e6], ["ms", 1e3]] : [];
  const [name, size] = steps.find((step) => Math.abs(value) >= step[1]) ?? [unit, 1];
  return `${unit === "us" ? Number((value / size).toPrecision(3)) : Math.round(value)} ${name}`;
}

function signed(value, unit) {
  return (value > 0 ? "+" : "") + quantity(value, unit);
}

function percent(change) {
  return `${change > 0 ? "+" : ""}${Math.round(100 * change) || 0}%`;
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
  bars({ bars, unit }) {
    const short = (name) => (name.length > 24 ? `\u2026${name.slice(-23)}` : name);
    return {
      type: "bar",
      data: {
        labels: bars.map(([name]) => short(name)),
        datasets: [{
          data: bars.map(([, delta]) => delta),
          backgroundColor: bars.map(([, delta]) => colour(delta > 0 ? "bad" : "good")),
          minBarLength: 2,
          maxBarThickness: 20,
        }],
      },
      options: {
        indexAxis: "y",
        scales: {
          x: { ticks: { maxTicksLimit: 6, callback: (value) => signed(value, unit) } },
          y: { grid: { display: false }, ticks: { autoSkip: false } },
        },
        plugins: {
          tooltip: { callbacks: { title: ([item]) => bars[item.dataIndex][0], label: (item) => signed(item.raw, unit) } },
        },
      },
    };
  },

  timeline({ timeline, unit }) {
    const line = (label, key, shade, yAxisID) => ({
      label, yAxisID, borderColor: colour(shade), borderWidth: 2, showLine: true, pointRadius: 0,
      data: timeline.filter((own) => own[key] !== null).map((own) => ({ x: own.seconds, y: own[key] })),
    });
    const throttled = timeline.filter((own) => own.throttled).map((own) => ({ x: own.seconds, y: own.median }));
    const datasets = [
      line("median", "median", "plain", "y"),
      { label: "throttled", data: throttled, pointStyle: "triangle", pointRadius: 5, backgroundColor: colour("bad") },
      line("\u00b0C", "celsius", "doubt", "celsius"),
      { ...line("MHz", "mhz", "quiet", "mhz"), borderDash: [6, 4] },
    ];
    const side = { position: "right", display: "auto", grid: { display: false }, ticks: { maxTicksLimit: 5 } };
    return {
      type: "scatter",
      data: { datasets: datasets.filter((set) => set.data.length) },
      options: {
        scales: {
          x: { ticks: { maxTicksLimit: 6, callback: (value) => `${value} s` } },
          y: { beginAtZero: true, ticks: { maxTicksLimit: 6, callback: (value) => quantity(value, unit) } },
          celsius: side,
          mhz: side,
        },
        plugins: { legend: { display: true, labels: { usePointStyle: true } } },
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

  trend({ trend: { runs, paired, layer }, unit }) {
    const show = paired ? percent : (value) => quantity(value, unit);
    const line = (label, key, shade) => ({
      label, data: runs.map((run) => run[key]), borderColor: colour(shade), backgroundColor: colour(shade), borderWidth: 2, spanGaps: true,
    });
    const regressed = {
      label: "regressed", data: runs.map((run) => (run.regressed ? run.total : null)), order: -1,
      showLine: false, pointStyle: "triangle", pointRadius: 8, backgroundColor: colour("bad"),
    };
    return {
      type: "line",
      data: {
        labels: runs.map((run) => run.label),
        datasets: [line("total", "total", "plain"), regressed, ...(layer ? [line(layer, "layer", "doubt")] : [])],
      },
      options: {
        scales: {
          x: { offset: true, ticks: { maxRotation: 0, maxTicksLimit: 5, callback: (index) => runs[index].label.split(/[ ,]/)[0] } },
          y: { beginAtZero: true, ticks: { maxTicksLimit: 6, callback: (value) => show(value) } },
        },
        plugins: {
          legend: { display: true, labels: { usePointStyle: true, boxHeight: 8 } },
          tooltip: { callbacks: { label: (item) => `${item.dataset.label}: ${show(item.raw)}` } },
        },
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
