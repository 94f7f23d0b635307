"""Two published models as recipes, and the experiments that put their claims to the test."""
