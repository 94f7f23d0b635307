"""How good a bundle is on lives whose remaining life is known."""
