"""Array algorithms that know nothing of formulas, methods or results."""
