"""What gateways send, as readings. The bridge and `POST /v1/readings` both read through this."""
