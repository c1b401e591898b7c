import unittest

from stats import median


class Median(unittest.TestCase):
    def test_odd(self) -> None:
        self.assertEqual(median([3, 1, 2]), 2)

    def test_even(self) -> None:
        self.assertEqual(median([4, 1, 3, 2]), 2.5)

    def test_leaves_its_argument_alone(self) -> None:
        values = [2.0, 1.0]
        median(values)
        self.assertEqual(values, [2, 1])
