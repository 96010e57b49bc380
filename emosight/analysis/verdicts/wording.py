"""How verdicts on the representation word their figures."""


def with_bounds(value: float, low: float, high: float, style: str = "+.2f") -> str:
    return f"{value:{style}} (95% interval {low:{style}} to {high:{style}})"


def capitalised(name: str) -> str:
    """Unlike `str.capitalize`, leaves the rest of a user's column name as it is."""
    return name[:1].upper() + name[1:]
