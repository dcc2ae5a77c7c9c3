"""Input from the keyboard, gamepads, wheels and pedals."""
