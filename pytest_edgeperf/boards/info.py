"""What a board is. Baselines store these fields."""

from dataclasses import dataclass


@dataclass(frozen=True)
class BoardInfo:
    """A board's system and hardware. What it does not tell is None."""

    #: These three are as `uname` gives them with -s, -m and -r, on a board that has it.
    system: str
    machine: str
    kernel: str
    #: The board's name for itself, where it has a device tree.
    model: str | None
    cpu: str | None
    cores: int | None
    governor: str | None
    #: A digest that tells this very device from others of its kind.
    device: str | None = None

    @property
    def architecture(self) -> str:
        """The `machine` by its name on Linux, where macOS has another."""
        return self.machine.replace("arm64", "aarch64")

    def runs(self, machine: str) -> bool:
        """Return whether code that was built for that processor can run here."""
        if self.architecture == "aarch64" and machine == "arm":
            # A 64-bit Arm kernel runs 32-bit systems.
            return True
        return self.architecture.startswith(machine)

    @property
    def hardware(self) -> tuple[object, ...]:
        """The fields that differ only if the hardware does."""
        return self.machine, self.model, self.cpu, self.cores
