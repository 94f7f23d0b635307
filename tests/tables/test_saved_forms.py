"""One small fleet, saved in the many ways that people save tables."""

import gzip
import io
import random

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from rulstream.tables.parsing.delimited import BLOCK_BYTES
from tests.commands import refusal, run, succeeds, table
from tests.lives import estimate, expected, life
from tests.needs import public_data

IDS = ["007", "Kühler 2"]


@pytest.fixture(scope="module")
def lives(manifest):
    return {name: life(manifest, n, 150)[:140] for n, name in enumerate(IDS)}


@pytest.fixture
def cells(manifest, lives):
    rows = [
        [name, str(cycle), *(f"{value:.9g}" for value in row)]
        for name, values in lives.items()
        for cycle, row in enumerate(values.tolist(), 1)
    ]
    return [["engine_id", "cycle", *manifest.column_names], *rows]


def text(cells, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in cells)


def workbook(cells):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in [["Fleet readings"], [], cells[0]]:
        book.active.append(row)
    for name, *numbers in cells[1:]:
        book.active.append([name, *map(float, numbers)])
    book.save(content)
    return content.getvalue()


def as_parquet(cells):
    (_, *names), (ids, *columns) = cells[0], zip(*cells[1:], strict=True)
    numbers = {name: list(map(float, column)) for name, column in zip(names, columns, strict=True)}
    content = io.BytesIO()
    parquet.write_table(pa.table({"engine_id": ids, **numbers}), content)
    return content.getvalue()


def renamed(cells, rename):
    return [[rename(name) for name in cells[0]], *cells[1:]]


FORMS = {
    "csv": text,
    "tsv": lambda cells: text(cells, "\t"),
    "NASA's text": lambda cells: text([[f'"{a}"', *r] for a, *r in cells[1:]], " ", "  \n"),
    "spaces after commas": lambda cells: text(cells, ", "),
    "no header": lambda cells: text(cells[1:]),
    "gzip": lambda cells: gzip.compress(text(cells).encode()),
    "decimal commas": lambda cells: text(cells, ";").replace(".", ","),
    "quoted commas": lambda cells: text([[f'"{c.replace(".", ",")}"' for c in r] for r in cells]),
    "BOM and CRLF": lambda cells: text(cells, end="\r\n").encode("utf-8-sig"),
    "NASA's text with CRLF": lambda cells: FORMS["NASA's text"](cells).replace("\n", "\r\n"),
    "CR alone": lambda cells: text(cells, end="\r"),
    "CR doubled": lambda cells: text(cells, end="\r\r\n"),
    "mixed line ends": lambda cells: text(cells[:250], end="\r\n") + text(cells[250:], end="\r"),
    "UTF-16": lambda cells: text(cells, "\t").encode("utf-16"),
    "code page": lambda cells: text(cells).encode("cp1252"),
    "title": lambda cells: "Fleet readings, January\n\n" + text(cells),
    "empty rows": lambda cells: text(cells, end="\n" + "," * 25 + "\n\n"),
    "pandas index": lambda cells: text([[str(n - 1) * (n > 0), *r] for n, r in enumerate(cells)]),
    "labels": lambda cells: text([[*r, "fine" if n else "note"] for n, r in enumerate(cells)]),
    "shuffled rows": lambda cells: text(cells[:1] + random.Random(0).sample(cells[1:], 280)),
    "repeated rows": lambda cells: text(cells + cells[1:9]),
    "reversed columns": lambda cells: text([row[::-1] for row in cells]),
    "capitals": lambda cells: text(renamed(cells, lambda name: name.upper().replace("_", " "))),
    "short names": lambda cells: text(renamed(cells, lambda name: name.replace("sensor_", "s"))),
    "xlsx": workbook,
    "parquet": as_parquet,
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_model_s_answer(model, lives, cells, form):
    found = table(succeeds("predict", "-", input=FORMS[form](cells)).stdout)
    assert {row["engine_id"]: list(map(float, estimate(row))) for row in found} == {
        name: pytest.approx(expected(model, values), abs=0.01) for name, values in lives.items()
    }


def test_aligned_text_of_several_megabytes_gives_the_csv_file_s_result(cells, tmp_path):
    many = [[str(n), *row[1:]] for n in range(40) for row in cells[1:141]]
    plain, aligned = tmp_path / "plain.csv", tmp_path / "aligned.txt"
    plain.write_text(text(many))
    aligned.write_text(text([[cell.rjust(16) for cell in row] for row in many], "", " \t\n"))
    assert aligned.stat().st_size > 2 * 2**20
    results = [succeeds("predict", file, "--all-cycles").stdout for file in (plain, aligned)]
    assert results[0] == results[1] and len(results[0].splitlines()) == 1 + len(many)


def test_a_large_file_from_a_german_spreadsheet_gives_the_plain_file_s_result(cells):
    many = [[str(n), *row[1:]] for n in range(60) for row in cells[1:141]]
    many[-300][7] = "1-2"
    plain = text([cells[0], *many])
    german = plain.replace(",", ";").replace(".", ",").replace("\n", "\r\n")
    results = [run("predict", "-", input=content) for content in (plain, german)]
    assert results[0].stdout == results[1].stdout
    whole = [row["rul"] for row in table(results[0].stdout) if row["engine_id"] != many[-300][0]]
    assert list(map(float, whole)) == pytest.approx([float(whole[0])] * len(whole), abs=0.011)
    for result in results:
        assert f"row {len(many) - 298}, column 'sensor_3': '1-2'" in result.stderr


@pytest.mark.parametrize("shift", [-1, 0, 1])
def test_a_crlf_across_two_blocks_is_one_line_end(cells, shift):
    many = [[str(n), *row[1:]] for n in range(40) for row in cells[1:141]]
    many[-1][7] = "1-2"
    end = text(many, end="\r\n").rindex("\r", 0, BLOCK_BYTES - 2)
    many[0][2] += " " * (BLOCK_BYTES - 1 - end + shift)
    stderr = refusal("predict", "-", input=text([cells[0], *many], end="\r\n"))
    assert f"row {1 + len(many)}, column 'sensor_3'" in stderr and "1 bad row" in stderr


def test_a_point_among_decimal_commas_is_not_guessed_at(cells):
    cells[5][7] = "1!583"
    german = FORMS["decimal commas"](cells).replace("!", ".")
    assert "row 6, column 'sensor_3': '1.583'" in refusal("predict", "-", input=german)


def test_position_is_told_of_and_refused_where_the_values_do_not_fit(cells):
    assert "by position" in succeeds("predict", "-", input=text(cells[1:])).stderr
    swapped = [[*row[:6], row[7], row[6], *row[8:]] for row in cells[1:]]
    assert "sensor_2, sensor_3" in refusal("predict", "-", input=text(swapped))


def test_unknown_names_are_read_by_position_only_when_told_to(cells):
    unknown = text(renamed(cells, lambda name: f"x{name[::-1]}"))
    assert "--by-position" in refusal("predict", "-", input=unknown)
    told = succeeds("predict", "-", "--by-position", input=unknown)
    assert told.stdout == succeeds("predict", "-", input=text(cells)).stdout


def test_any_column_can_be_mapped(cells):
    odd = text([row[::-1] for row in renamed(cells, lambda n: n.replace("sensor_4", "egt"))])
    assert "no column for sensor_4" in succeeds("predict", "-", input=odd).stderr
    mapped = succeeds("predict", "-", "--column", "T50=egt", input=odd)
    assert mapped.stdout == succeeds("predict", "-", input=text(cells)).stdout


def test_an_id_spelled_in_two_ways_is_pointed_out(cells):
    cells[-1][0] = "kühler\u00a02"
    assert "read as two engines" in succeeds("predict", "-", input=text(cells)).stderr


def test_a_reading_with_an_empty_setting_is_kept(cells):
    cells[3][3] = ""
    result = succeeds("predict", "-", "--all-cycles", input=text(cells))
    assert len(table(result.stdout)) == len(cells) - 1


def test_a_bad_cell_is_named_and_costs_only_its_row(cells):
    cells[5][7], cells[6][8], cells[7][9] = "1-2", "", "inf"
    result = run("predict", "-", "--all-cycles", input=text(cells))
    assert result.exit_code == 1
    assert "row 6, column 'sensor_3': '1-2'" in result.stderr
    assert [row["cycle"] for row in table(result.stdout)[3:6]] == ["4", "6", "7"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (gzip.compress(b"a,b\n1,2\n" * 99, mtime=0)[:-12], "cut short"),
        (b"PAR1 and no more", "Parquet"),
        (b"PK\x03\x04 and no more", "workbook"),
        (b"engine_id,cycle,speed\n1,1,3\n", "no column named"),
    ],
)
def test_what_is_no_table_of_ours_is_explained(content, cause):
    assert cause in refusal("predict", "-", input=content)


@pytest.mark.parametrize("name", ["=SUM(A1)", "+1", "-1", "@x", " lead", "'=x"])
def test_an_id_that_a_spreadsheet_would_run_is_written_as_text(cells, name):
    cells[1][0] = f"'{name}"  # as we write it, so it also reads back unchanged
    assert (
        table(succeeds("predict", "-", input=text(cells[:2])).stdout)[0]["engine_id"] == f"'{name}"
    )


@pytest.mark.parametrize(
    ("file", "options"),
    [
        ("no_cycle_column.csv", ["--cycle", "rows"]),
        ("pandas_index_id_cycle_s1.csv", []),
        ("semicolon_decimal_comma_bom_rul.csv", []),
        ("settings_named_as_sensors.csv", ["--by-position"]),
        ("tab_physical_names.txt", []),
    ],
)
def test_five_people_s_files_give_the_clean_file_s_result(file, options):
    with gzip.open(public_data("cmapss/train_FD001.txt.gz")) as lines:
        clean = succeeds("predict", "-", "--all-cycles", input=b"".join(list(lines)[:400])).stdout
    path = public_data(f"as-saved/{file}")
    if options:
        assert options[0] in refusal("predict", path)
    assert succeeds("predict", path, "--all-cycles", *options).stdout == clean
