"""What a profile is compared with, the course of that comparison, and what it leaves."""
