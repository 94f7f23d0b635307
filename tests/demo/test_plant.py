import gzip
from datetime import UTC, datetime, timedelta

from rulstream.demo.plant import write_plant


def test_the_plant_ends_today_and_stands_at_weekends(tmp_path):
    now = datetime(2031, 7, 16, 15, tzinfo=UTC)
    write_plant(tmp_path, now=now)
    lines = gzip.decompress((tmp_path / "historian.csv.gz").read_bytes()).decode().splitlines()
    samples = [line.split(",") for line in lines[-3000:]]
    assert now - timedelta(hours=6) < datetime.fromisoformat(samples[-1][0]) <= now
    stops = {datetime.fromisoformat(time).weekday() for time, _, value in samples if value == "off"}
    assert stops == {5, 6}
    last_repair = (tmp_path / "parts.csv").read_text().splitlines()[-1].split(",")[1]
    assert last_repair < f"{now:%Y-%m-%d}"
