"""What programs/record/crowds.c must give, worked out another way."""

STATUS = 3


def output(tasks, steps):
    factor = pow(1664525, steps, 2**32)
    return f"{sum((2 * task + 1) * factor % 2**32 >> 25 for task in range(tasks))}\n"
