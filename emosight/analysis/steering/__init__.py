"""Statistics of what interventions did to generated text."""
