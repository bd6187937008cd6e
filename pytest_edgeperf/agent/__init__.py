"""What runs on the board. It stands alone, on Python 3.8 or later with numpy and the runtime."""
