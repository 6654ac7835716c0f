import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from radar_drivers.imu.lines import MAX_LINE_BYTES, TRIAL_LINES, LineParser

READINGS = [0.1, -0.2, 9.8, 0.01, -0.02, 0.03]
VALUES = dict(zip(("ax", "ay", "az", "gx", "gy", "gz"), READINGS, strict=True))
PLAIN = "{ax},{ay},{az},{gx},{gy},{gz}"
KEPT = 20 - TRIAL_LINES + 1


def printed(template, lines=20, end="\r\n"):
    return "".join(template.format(t=1000 + 10 * i, **VALUES) + end for i in range(lines)).encode()


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("", PLAIN),
        ("", PLAIN.replace(",", "\t") + "\t"),
        ("", "{ax:9.3f}{ay:9.3f}{az:9.3f} | {gx:+.2e} {gy:+.2e} {gz:+.2e}"),
        ("", "{t};" + PLAIN.replace(",", "; ")),
        ("", "$IMU,{t}," + PLAIN),
        ("", "a/g:\t" + PLAIN),
        ("", "ax:{ax} ay:{ay} az:{az} gx:{gx} gy:{gy} gz:{gz}"),
        ("", "{t} A: {ax} {ay} {az} G: {gx} {gy} {gz}"),
        ("", "GyroX:{gx},GyroY:{gy},GyroZ:{gz},AccelX:{ax},AccelY:{ay},AccelZ:{az}"),
        ("", "aX = {ax} | aY = {ay} | aZ = {az} | tmp = 24.5 | gX = {gx} | gY = {gy} | gZ = {gz}"),
        ("", "AcX={ax} AcY={ay} AcZ={az} Tmp=24 GyX={gx} GyY={gy} GyZ={gz}"),
        ("", "MPU6050 Accel X: {ax} Y: {ay} Z: {az} m/s^2 Gyro X: {gx} Y: {gy} Z: {gz} rad/s"),
        ("", "Gyro (dps): {gx} {gy} {gz} Accel (g): {ax} {ay} {az} Mag (uT): 1 2 3"),
        ("", '{{"gyro": [{gx}, {gy}, {gz}], "acc": [{ax}, {ay}, {az}], "t": {t}}}'),
        ("gx,gy,gz,az,ay,ax", "{gx},{gy},{gz},{az},{ay},{ax}"),
        ("ax ay az gx gy gz temp", PLAIN + ",24.5"),
        (
            "Time (s),Gyroscope X (deg/s),Gyroscope Y (deg/s),Gyroscope Z (deg/s),"
            "Accelerometer X (g),Accelerometer Y (g),Accelerometer Z (g)",
            "{t},{gx},{gy},{gz},{ax},{ay},{az}",
        ),
    ],
)
def test_lines_as_sketches_print_them(header, template):
    parser = LineParser()
    lines = parser.feed(f"MPU6050 found at 0x68\n{header}\n".encode() + printed(template))
    assert [line.readings for line in lines] == [READINGS] * KEPT
    assert lines[-1].tick == (1190 if "{t}" in template else None)
    assert parser.skipped == 1 + bool(header)


def test_banners_and_torn_lines_are_skipped_and_counted():
    parser = LineParser()
    parser.feed(printed("{t}," + PLAIN))
    bad = [
        b"1,-0.2,9.8,0.01,-0.02,0.03",  # Six numbers, as the time is lost.
        b"1200,0.1,-0.2,9.80.01,-0.02,0.03",
        b"Offsets: 1 2 3 4 5 6",
        b"\xff\xfe\x00",
        b"1" * 10 * MAX_LINE_BYTES,
    ]
    lines = parser.feed(b"\n".join(bad) + b"\n" + printed("{t}," + PLAIN, lines=1))
    assert [line.readings for line in lines] == [READINGS]
    assert parser.skipped == len(bad)


def test_an_unnamed_temperature_does_not_shift_the_columns():
    parser = LineParser()
    assert parser.feed(printed(PLAIN + ",24.5", lines=2 * TRIAL_LINES)) == []
    assert parser.skipped == 2 * TRIAL_LINES


def test_a_repeated_header_costs_no_samples():
    text = b"ax,ay,az,gx,gy,gz\n" + printed(PLAIN, lines=10)
    assert len(LineParser().feed(text * 2)) == KEPT


def test_words_for_bad_floats_stay_in_their_columns():
    *_, line = LineParser().feed(printed(PLAIN) + b"nan,ovf,-inf,1,2,3\n")
    assert [math.isfinite(value) for value in line.readings] == [False] * 3 + [True] * 3


@given(st.binary(max_size=2000), st.integers(1, 100), st.sampled_from(["\n", "\r", "\r\n"]))
def test_neither_noise_nor_the_size_of_reads_matters(noise, size, end):
    data, parser = noise + b"\n" + printed(PLAIN, end=end), LineParser()
    lines = [line for i in range(0, len(data), size) for line in parser.feed(data[i : i + size])]
    assert [line.readings for line in lines] == [READINGS] * KEPT
