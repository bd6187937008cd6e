"""Baselines, the references that let them be measured again, and their history."""
