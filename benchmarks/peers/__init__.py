"""Other servers doing rulstream's job. Each runs in its own environment, without rulstream."""
