"""Prints what each of the design's five rules is worth, in instructions per call."""

from pathlib import Path

from rushlight.bench.measure import instructions_per_call
from rushlight.utils.benchmark import TaskSpec
from rushlight.utils.benchmark._cpp_loops import compile_loops
from rushlight.utils.benchmark._jobs import Job

ALTERNATIVES = Path(__file__).with_suffix(".h").read_text() + "using namespace rules;"
ROWS = "auto a = slice(ones({10000, 2}), 0, 0, 10000, 2);"
ROWS += "auto it = TensorIteratorConfig().add_output({}).add_input(a).build();"
NUMBERS = "hidden<int64_t>(3), hidden<int64_t>(1)"
# The rule's way comes first.
RULES = {
    "Options": {
        "by value": ("new_by_value(hidden(kDouble));", ""),
        "by reference": ("new_by_reference(hidden(kDouble));", ""),
    },
    "Defaults": {
        "read late": ("empty({0}, TensorOptions());", ""),
        "read at construction": ("empty({0}, eager_options());", ""),
    },
    "`empty`, 4-d": {
        "no restride": ("empty_without_restride({1, 2, 2, 2}, MemoryFormat::Contiguous);", ""),
        "restride": ("empty_with_restride({1, 2, 2, 2}, MemoryFormat::Contiguous);", ""),
    },
    "5,000 rows of 2": {
        "one `function_ref`": ("erased_once(it);", ROWS),
        "two": ("erased_twice(it, kAddRow);", ROWS),
    },
    "Two `Scalar`s": {
        "16 bytes, trivial": (f"operation<Scalar>({NUMBERS});", ""),
        "16 bytes, heap complex": (f"operation<HeapScalar>({NUMBERS});", ""),
        "32 bytes, by reference": (f"operation<const WideScalar&>({NUMBERS});", ""),
    },
}


def main() -> None:
    tasks = [TaskSpec(*source, ALTERNATIVES) for ways in RULES.values() for source in ways.values()]
    library = compile_loops(tasks).__file__
    counts = iter(
        instructions_per_call([Job(f"loop_{i}", "", 0, library=library) for i in range(len(tasks))])
    )
    print("| Rule | Way | Instructions | Against the rule's way |\n|---|---|--:|--:|")
    for rule, ways in RULES.items():
        measured = [round(next(counts)) for _ in ways]
        for way, count in zip(ways, measured, strict=True):
            print(f"| {rule} | {way} | {count:,} | {count - measured[0]:+,} |")


if __name__ == "__main__":
    main()
