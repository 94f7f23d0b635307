"""Two published models as recipes. `benchmarks.papers` puts their claims to the test."""
