<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="nextest-run" tests="5" skipped="0" failures="3" errors="0" uuid="22eb8619-2554-4b28-b115-e53ad31487cd" timestamp="2027-01-02T17:02:18.144+00:00" time="0.279">
    <testsuite name="shop" tests="3" skipped="0" errors="0" failures="2">
        <testcase name="tests::ok" classname="shop" timestamp="2027-01-02T17:02:18.184+00:00" time="0.078"/>
        <testcase name="tests::rejects" classname="shop" timestamp="2027-01-02T17:02:18.184+00:00" time="0.088">
            <failure message="note: test did not panic as expected at src/lib.rs:21:8" type="test failure with exit code 101">note: test did not panic as expected at src/lib.rs:21:8</failure>
            <system-out>
running 1 test
test tests::rejects - should panic ... FAILED

failures:

---- tests::rejects stdout ----
note: test did not panic as expected at src/lib.rs:21:8

failures:
    tests::rejects

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 3 filtered out; finished in 0.01s

</system-out>
            <system-err></system-err>
        </testcase>
        <testcase name="tests::total" classname="shop" timestamp="2027-01-02T17:02:18.263+00:00" time="0.076">
            <failure message="thread &apos;tests::total&apos; (12546) panicked at src/lib.rs:17:9" type="test failure with exit code 101">thread &apos;tests::total&apos; (12546) panicked at src/lib.rs:17:9:
assertion `left == right` failed
  left: 1
 right: 2
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace</failure>
            <system-out>
running 1 test
test printed ... ok
test tests::total ... FAILED

failures:

failures:
    tests::total

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 3 filtered out; finished in 0.01s

</system-out>
            <system-err>
thread &apos;tests::total&apos; (12546) panicked at src/lib.rs:17:9:
assertion `left == right` failed
  left: 1
 right: 2
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
</system-err>
        </testcase>
    </testsuite>
    <testsuite name="shop::api" tests="2" skipped="0" errors="0" failures="1">
        <testcase name="ok" classname="shop::api" timestamp="2027-01-02T17:02:18.275+00:00" time="0.097"/>
        <testcase name="parses" classname="shop::api" timestamp="2027-01-02T17:02:18.339+00:00" time="0.081">
            <failure message="thread &apos;parses&apos; (12552) panicked at src/lib.rs:5:18" type="test failure with exit code 101">thread &apos;parses&apos; (12552) panicked at src/lib.rs:5:18:
called `Result::unwrap()` on an `Err` value: ParseIntError { kind: InvalidDigit }
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace</failure>
            <system-out>
running 1 test
test parses ... FAILED

failures:

failures:
    parses

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 1 filtered out; finished in 0.01s

</system-out>
            <system-err>
thread &apos;parses&apos; (12552) panicked at src/lib.rs:5:18:
called `Result::unwrap()` on an `Err` value: ParseIntError { kind: InvalidDigit }
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
</system-err>
        </testcase>
    </testsuite>
</testsuites>
