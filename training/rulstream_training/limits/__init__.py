"""The network that forecasts the time to a limit, and what it learns of a site."""
