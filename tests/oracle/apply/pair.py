"""What the two engines made of one trial, and the questions that a verdict asks about it."""

from dataclasses import dataclass

from apply.trials import State, Trial, folder_of
from apply.worker import History


@dataclass
class Pair:
    trial: Trial
    salt: History
    hostctl: History

    @property
    def state(self) -> State:
        return self.trial.states[-1]

    @property
    def name(self) -> str:
        """The last state's name, relative to the trial's folder."""
        return str(self.state.get("name")).removeprefix(folder_of(self.trial.number)).strip("/")

    @property
    def was(self) -> str:
        """What was at that name before the trial."""
        return self.salt.before.get(self.name, "")

    @property
    def content(self) -> str:
        """As `was`, but through a link."""
        return (
            self.salt.before.get(self.was.split()[-1], "")
            if self.was.startswith("link")
            else self.was
        )

    def calls(self, *starts: str) -> bool:
        """Whether the trial has such a state function, or runs such an execution function."""
        names = (name for state in self.trial.states for name in [state["fun"], *state])
        return any(name.startswith(starts) for name in names)

    def differing_paths(self) -> list[str]:
        runs = list(zip(self.salt.runs[1:], self.hostctl.runs[1:], strict=True))
        paths = {path for pair in runs for run in pair for path in run.machine}
        return sorted(
            path
            for path in paths
            if any(salt.machine.get(path) != ours.machine.get(path) for salt, ours in runs)
        )

    def salt_says(self, *signs: str) -> bool:
        return any(sign in run.comment for run in self.salt.runs[1:] for sign in signs)


def fails(history: History, index: int = 1) -> bool:
    return history.runs[index].results[-1] is False


def changes_nothing(history: History) -> bool:
    return all(run.machine == history.before for run in history.runs)


def foretells(history: History) -> bool:
    """Whether the preview promises a change for each state that then makes one, and no other."""
    preview, real = history.runs[:2]
    return all(
        result is False or promise is (None if changed else True)
        for promise, result, changed in zip(
            preview.results, real.results, real.changes, strict=True
        )
    )
