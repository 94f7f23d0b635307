"""What an evaluation found: as numbers, as text, and as a page with plots."""

from dataclasses import asdict
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np

from rulstream.whole_file import whole_file
from rulstream_training.evaluation.comparison import Comparison
from rulstream_training.evaluation.findings import Figures
from rulstream_training.evaluation.trial import Trial


class Evaluation:
    def __init__(self, trial: Trial, subject: str) -> None:
        self._trial, self._subject = trial, subject
        self.notes, self.bad_rows = trial.notes, trial.bad_rows
        self._comparison = Comparison(trial.findings) if len(trial.findings) > 1 else None

    @property
    def figures(self) -> dict[str, float]:
        """The first model's main figures. Those that the data can't give are absent."""
        name = next(iter(self._trial.models))
        figures: dict[str, float] = {}
        if found := self._trial.findings.get(name):
            rows = next(iter(found.places().values()))
            figures |= asdict(found.accuracy_at(rows, found.model.manifest.cap))
        if alarms := self._trial.alarms.get(name):
            figures |= {
                "normal_readings": alarms.normal_readings,
                "abnormal_share": alarms.abnormal_share,
                "alarm_share": alarms.alarm_share,
                "failures": len(alarms.leads),
                "warned": int(np.isfinite(alarms.leads).sum()),
            }
        return figures

    def __repr__(self) -> str:
        return "\n\n".join([*map(str, self._tables), *self._verdicts])

    def html(self) -> str:
        """One file, with its plots inside it."""
        from rulstream_training.evaluation import report  # needs matplotlib

        models = self._trial.models
        names = [one.manifest.id for one in models.values()] if len(models) == 1 else list(models)
        sections = report.sections(self._trial, self._comparison, self._tables, self._verdicts)
        return report.page(self._subject, names, self.notes, sections)

    def save(self, path: str | PathLike[str]) -> None:
        page = self.html().encode()
        with whole_file(Path(path)) as written:
            written.write(page)

    def _repr_html_(self) -> str:
        """How a notebook shows it."""
        from rulstream_training.evaluation import report

        return "".join(report.sections(self._trial, self._comparison, self._tables, self._verdicts))

    @cached_property
    def _tables(self) -> list[Figures]:
        if self._comparison:
            tables = self._comparison.tables()
        else:
            tables = [table for one in self._trial.findings.values() for table in one.tables]
        return [*tables, self._alarms()] if self._trial.alarms else tables

    @cached_property
    def _verdicts(self) -> list[str]:
        if self._comparison:
            return self._comparison.verdicts()
        if self._trial.findings:
            return []
        models = self._trial.models
        said = []
        if any(model.manifest.has_rul for model in models.values()) or not self._trial.alarms:
            said.append("No reading is left whose RUL is known and that no model has learned.")
        for name, model in models.items():
            if held := model.manifest.measured.get("held_out"):
                said.append(
                    f"When {name} was trained, its RMSE on {held['engines']:,} held-out engines "
                    f"was {held['rmse']:.2f} cycles."
                )
        return said

    def _alarms(self) -> Figures:
        columns = []
        for name, one in self._trial.alarms.items():
            leads = one.leads[np.isfinite(one.leads)]
            shares, early = ["-", "-"], ["-", "-"]
            if one.normal_readings:
                shares = [f"{one.abnormal_share:.2%}", f"{one.alarm_share:.2%}"]
            if len(leads):
                early = [f"{leads.min():,.0f}", f"{np.median(leads):,.0f}"]
            counts = [f"{len(one.leads):,}", f"{len(leads):,}"]
            columns.append([name, f"{one.normal_readings:,}", *shares, *counts, *early])
        titles = ["", "normal readings", "abnormal among them", "alarms among them", "failures"]
        titles += ["failures with a lasting alarm", "its least lead", "its median lead"]
        rows = [list(row) for row in zip(titles, *columns, strict=True)]
        if not any(len(one.leads) for one in self._trial.alarms.values()):
            rows = rows[: titles.index("failures")]
        return Figures("Alarms (warning, abnormal or critical), with leads in cycles", rows)
