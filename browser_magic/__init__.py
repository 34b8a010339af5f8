"""Run JavaScript in a browser tab and get Python values back."""
