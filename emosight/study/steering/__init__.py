"""What a model writes and answers under interventions: sweeps, their controls, and suppression."""
