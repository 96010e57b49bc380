"""Recipes: reading them, planning their steps, and running what is missing."""
