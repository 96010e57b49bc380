"""`es.charts`: each function takes a result and returns one Altair chart."""

__all__: list[str] = []
