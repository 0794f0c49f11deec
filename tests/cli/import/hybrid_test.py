"""The metrics of a perf.data: those of a hybrid CPU, and the choice of the default."""

from support import folded
from support import perf_data as perf
from support.importing import imported, metrics
from support.perf_data import USER_PART, PerfData

HARDWARE, SOFTWARE, CORE, ATOM = 0, 1, 4, 10
CYCLES, INSTRUCTIONS = 0, 1


class Named(PerfData):
    """An event is its name, its type and its config."""

    def attribute(self, event):
        _, kind, config = event
        return self.pack("I", kind) + super().attribute(config)[4:]


def import_periods(periods):
    """Gives each event one sample with that period, unless it is 0."""
    data = Named(events=list(periods))
    names = data.pack("II", len(periods), 96)
    for number, (event, period) in enumerate(periods.items(), 1):
        names += (
            data.attribute(event) + data.pack("I", 1) + data.text(event[0]) + data.words(number)
        )
        if period:
            data.sample([USER_PART, 0x1000], event=number, period=period)
    imported(data.feature(perf.EVENT_NAMES, names).as_file())
    return [(metric, folded("--metric", metric).total) for metric in metrics()]


def test_kinds_of_core_add_up_but_raw_codes_do_not():
    assert import_periods(
        {
            ("cpu_atom/cycles/P", HARDWARE, ATOM << 32 | CYCLES): 1,
            ("cpu_core/cycles/P", HARDWARE, CORE << 32 | CYCLES): 2,
            ("cpu_atom/cycles/", HARDWARE, ATOM << 32 | CYCLES): 4,
            ("cpu_core/cycles/", HARDWARE, CORE << 32 | CYCLES): 8,
            ("cpu_atom/mem-loads,ldlat=30/P", ATOM, 0x5D0): 16,
            ("cpu_core/mem-loads,ldlat=30/P", CORE, 0x1CD): 32,
            ("cpu_atom/event=0x3c/", ATOM, 0x3C): 64,
            ("cpu_core/event=0x3c/", CORE, 0x3C): 128,
        }
    ) == [
        ("cycles:P", 3),
        ("cycles", 12),
        ("mem-loads", 48),
        ("cpu_atom/event=0x3c/", 64),
        ("cpu_core/event=0x3c/", 128),
    ]


def test_the_default_metric_is_not_an_empty_one():
    periods = {
        ("instructions", HARDWARE, INSTRUCTIONS): 0,
        ("faults", SOFTWARE, perf.PAGE_FAULTS): 5,
    }
    assert import_periods(periods) == [("page-faults", 5), ("instructions", 0)]
