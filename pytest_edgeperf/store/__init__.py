"""Baselines, and the references that let them be measured again."""
