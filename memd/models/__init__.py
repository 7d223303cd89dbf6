"""What memd asks of a model, how it asks, and which answers it accepts."""
