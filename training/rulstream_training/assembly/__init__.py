"""The steps from a table's lives to a bundle, in the order that `pipeline` takes them."""
