"""The parts of the default recipe: features, the learners that read them, and their blend.

Each part writes its own ONNX nodes, and training runs those same nodes.
"""
