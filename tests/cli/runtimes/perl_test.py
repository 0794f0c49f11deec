"""Perl's calls, beside those that `caller` gives."""

import re

import pytest
from support import backstay, build, record, run
from support.running import report
from support.runtimes import installations
from support.scripts import assert_turns, both_samplers, both_views, calls_of, live_threads
from support.scripts import paused, script
from support.snapshots import functions

each_perl = pytest.mark.parametrize("perl", installations("perl"))

# `caller` tells where each call was made, which is the place of the next one out.
PAUSE = r"""
use utf8;
use feature 'state';
binmode STDOUT, ':utf8';
$| = 1;
sub backtrace {
    my ($text, $i, $file, $line) = ('', 1, (caller 0)[1, 2]);
    while (my @call = caller $i++) {
        next if $call[3] eq '(eval)' && !defined $call[6];
        $text .= ($call[7] ? "require $call[6]" : $call[3]) . "\t$file\t$line\n";
        ($file, $line) = @call[1, 2];
    }
    return $text . ($line && !$::no_main ? "(main)\t$file\t$line\n\n" : "\n");
}
sub pause { print backtrace(); sysread STDIN, my $byte, 1; 1 }
"""
SCENES = {
    "subs": """
        package Café::Ünï;
        sub naïve { main::pause() }
        sub 名前 { naïve() }
        package main;
        my sub lexical { Café::Ünï->名前 }
        my $closure = sub { for (1) { eval { lexical() } } };
        sub jumps { goto &$closure }
        sub deep { $_[0] ? deep($_[0] - 1) : eval 'jumps(); 1' }
        deep(3000);
    """,
    "callbacks": """
        use List::Util 'first';
        package Magic;
        use overload '+' => sub { eval { main::pause() } };
        sub TIESCALAR { bless [] }
        sub FETCH { my $sum = bless([]) + 1; 1 }
        sub DESTROY { return if $::done++; tie my $tied, 'Magic'; eval { my $copy = $tied } }
        package main;
        sub drop { { my $object = bless [], 'Magic' } 0 }
        sub by_name { my $found = first { drop() } 1; 0 }
        sub compare { my @sorted = sort by_name 1, 2; 0 }
        local $SIG{__WARN__} = sub { my @sorted = sort { compare() } 1, 2 };
        warn;
    """,
    "require": """
        open my $file, '>', 'Later.pm';
        print $file "package Later;\nmain::pause();\n";
        close $file;
        push @INC, '.';
        sub load { require Later }
        load();
    """,
    "end": "END { $::no_main = 1; pause() }",
}


@each_perl
@both_views
@pytest.mark.parametrize("scene", SCENES)
def test_the_calls_are_those_of_caller(perl, view, scene):
    with paused(perl, script("scene.pl", PAUSE + SCENES[scene])) as (process, backtrace):
        (thread,) = view(process)
    assert thread["whole"]
    assert calls_of(thread) == backtrace


@each_perl
def test_a_callback_is_under_the_native_code_that_made_it(perl):
    with paused(perl, script("scene.pl", PAUSE + SCENES["callbacks"])) as (process, _):
        names = ";".join(reversed(functions(*live_threads(process))))
    assert re.search(
        "main::__ANON__;.*Perl_pp_sort;.*main::compare;.*Perl_pp_sort;.*main::by_name;"
        ".*Magic::DESTROY;.*Perl_mg_get;.*Magic::FETCH;.*Perl_amagic_call;.*Magic::__ANON__",
        names,
    )


@each_perl
def test_each_thread_has_its_own(perl):
    text = """
        use threads;
        sub in_thread { $::no_main = 1; pause() }
        sub waits { threads->create(\\&in_thread)->join }
        waits();
    """
    with paused(perl, script("threads.pl", PAUSE + text)) as (process, backtrace):
        first, second = map(calls_of, live_threads(process))
    assert [name for name, _, _ in first] == ["main::waits", "(main)"]
    assert second == backtrace


def test_a_host_can_call_a_sub_without_catching_its_errors():
    flags = run("/usr/bin/perl", "-MExtUtils::Embed", "-e", "ccopts", "-e", ";ldopts").stdout
    script(
        "host.c",
        """
        #include <EXTERN.h>
        #include <perl.h>
        int main(int count, char **words, char **environment) {
            PERL_SYS_INIT3(&count, &words, &environment);
            PerlInterpreter *my_perl = perl_alloc();
            perl_construct(my_perl);
            perl_parse(my_perl, NULL, count, words, NULL);
            call_argv("called", G_DISCARD, (char *[]){NULL});
        }
        """,
    )
    scene = script("scene.pl", PAUSE + "sub called { $::no_main = $| = 1; pause() }")
    with paused(build("host.c", *flags.split()), scene) as (process, backtrace):
        assert calls_of(*live_threads(process)) == backtrace


@each_perl
@both_samplers
@pytest.mark.plain
def test_sampled_calls_are_those_of_the_moment(perl, sampler):
    text = """
        use List::Util 'first';
        my $text = 'x' x 20000;
        sub upper { my $copy = uc $text; 0 }
        sub backward { my $copy = reverse $text for 1 .. 4; 0 }
        sub outer { first { backward() } 1 }
        until ((times)[0] > 0.6) { upper(), outer() for 1 .. 100 }
    """
    stacks = record(perl, script("turns.pl", text), flags=["--sampler", sampler])
    callers = {
        "Perl_pp_uc": [r"\(main\)", "main::upper"],
        "Perl_pp_reverse": [r"\(main\)", "main::outer", "main::__ANON__", "main::backward"],
    }
    assert_turns(stacks, "pl", callers)


@each_perl
@pytest.mark.plain
def test_a_dropped_sub_does_not_lend_its_name(perl):
    text = r"""
        our $text = 'x' x 50000;
        until ((times)[0] > 0.5) {
            for my $op (qw(uc lc)) {
                eval "sub by_$op { my \$copy = $op \$text } by_$op()";
                delete $main::{"by_$op"};
            }
        }
    """
    callers = {f"Perl_pp_{op}": [r"\(eval\)", f"main::by_{op}"] for op in ["uc", "lc"]}
    assert_turns(record(perl, script("drops.pl", text)), "pl", callers)


def test_an_unknown_version_keeps_its_native_stacks():
    script(
        "future.c",
        """
        const unsigned char PL_version = 98;
        int perl_run(void) { for (volatile int i = 0; i < 50000000; i++) {} return 0; }
        int main(void) { return perl_run(); }
        """,
    )
    backstay("record", "--", build("future.c", "-rdynamic"))
    assert "Perl 5.98 is not one of" in str(report())
