"""One HTML file, with its pictures inside it."""

import base64
import io
from collections.abc import Sequence
from html import escape

from matplotlib.figure import Figure

from rulstream_training.evaluation import plots
from rulstream_training.evaluation.comparison import Comparison
from rulstream_training.evaluation.findings import Figures, Findings
from rulstream_training.evaluation.trial import Trial

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; max-width: 62rem; margin: 2rem auto;
       padding: 0 1rem }
h1 { overflow-wrap: anywhere }
* + h1 { margin-top: 4rem }
h2 { font-size: 1.1rem; margin: 2rem 0 0.4rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 0.2rem 0.8rem; border-bottom: 1px solid #dde2e8; text-align: right }
th:first-child { text-align: left; padding-left: 0 }
tbody th { font-weight: normal }
img { width: 100% }
"""


def page(files: str, models: Sequence[str], notes: Sequence[str], sections: Sequence[str]) -> str:
    title = escape(f"{' and '.join(models)} on {files}")
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{title}</title><style>{STYLE}</style><h1>{title}</h1>"
        f"{''.join([*map(_paragraph, notes), *sections])}</html>\n"
    )


def sections(
    trial: Trial, comparison: Comparison | None, tables: Sequence[Figures], verdicts: Sequence[str]
) -> list[str]:
    found = [*map(_paragraph, verdicts), *map(_table, tables)]
    if not comparison:
        pictures = [picture for one in trial.findings.values() for picture in _pictures(one)]
        if not pictures:
            pictures = [_picture("Each life's anomaly score", plots.anomalies(trial))]
        return [*found[:1], *pictures, *found[1:]]
    found.append(_picture("Errors by life and by stage", plots.models_side_by_side(comparison)))
    for name, one in comparison.findings.items():
        first, *others = map(_table, one.tables)
        heading = f"<h1>{escape(f'{name} ({one.model.manifest.id})')}</h1>"
        found += [heading, first, *_pictures(one), *others]
    return ["<h2>Which is better</h2>", *found]


def _pictures(found: Findings) -> list[str]:
    pictures = {
        "Predicted against true": plots.predicted_against_true(found),
        "Sample lives, with their 90% intervals": plots.sample_lives(found),
        "Error by life stage": plots.error_by_stage(found),
        "Calibration of the chance of failure, at every cycle": plots.calibration(found),
    }
    return list(map(_picture, pictures, pictures.values()))


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _table(figures: Figures) -> str:
    headings, *rows = ([escape(cell) for cell in row] for row in figures.rows)
    body = "".join(f"<tr><th>{name}<td>{'<td>'.join(cells)}" for name, *cells in rows)
    return (
        f"<h2>{escape(figures.title)}</h2>"
        f"<table><thead><tr><th>{'<th>'.join(headings)}<tbody>{body}</table>"
    )


def _picture(title: str, figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="svg")
    source = f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"
    return f'<h2>{title}</h2><img alt="{title}" src="{source}">'
