"""Other servers doing rulstream's job. Each has its own environment, and imports only the model."""
