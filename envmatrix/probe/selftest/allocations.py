"""A program that PYTHONTRACEMALLOC=1 slows on any CPU, since all it does is make objects."""

import time


def main() -> None:
    while True:  # envmatrix stops it
        started = time.perf_counter()
        numbers = [str(number) for number in range(20_000)]
        numbers.clear()
        print(f"{(time.perf_counter() - started) * 1000:.4f} ms/step")


if __name__ == "__main__":
    main()
