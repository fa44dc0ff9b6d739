"""The loops that fit models and run the string."""
