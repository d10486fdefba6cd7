/* What the stand-ins share: a scene, a radio that samples it in real time, and a log of calls.
 *
 * On the air: steady carriers, and one at 434.52 MHz that is on in every other quarter of a second.
 * They land wherever the true tuning and rate put them, if the analog filter passes them. The noise
 * is the converter's, and so does not show the filter. An untuned radio hears only that.
 *
 * STAND_IN_CALLS=path: each setting that reaches the library is appended there, as "name value".
 * STAND_IN_ABSENT: no radio. STAND_IN_UNPLUG_AFTER=n: silence after n transfers.
 * STAND_IN_FLOOD_AT=n: transfer n comes forty times at once, which overflows the module.
 * STAND_IN_STALL_EVERY=n: each nth transfer waits for the next, as under a busy scheduler.
 * STAND_IN_SPIKE=n: a DC offset of n counts. STAND_IN_SETTLE_MS=n: a retune takes this long.
 */
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { PERIOD = 8192, NOISE = 1 << 18, RUN = 512, HISTORY = 64, FLOOD = 40 };
/* In counts of an 8-bit converter. At 20 MS/s a carrier has 15 dB in 1 MHz. */
static const float NOISE_DEVIATION = 5.9f, CARRIER_AMPLITUDE = 10.5f;
static const double STEADY_HZ[] = {14.3e6,   433.32e6, 434.22e6, 906.3e6,  912.3e6,
                                   2403.5e6, 2421.5e6, 2437.5e6, 2452.5e6, 2479.5e6};
static const double KEYED_HZ = 434.52e6;

static _Atomic double rate_hz, filter_hz;
static atomic_int streaming;
static struct { double from_s, center_hz; } tunings[HISTORY];
static unsigned retunes;
static pthread_mutex_t tuning_mutex = PTHREAD_MUTEX_INITIALIZER;

static long setting(const char *name) { return getenv(name) ? atol(getenv(name)) : -1; }

static int called(const char *name, double value) {
    FILE *log = getenv("STAND_IN_CALLS") ? fopen(getenv("STAND_IN_CALLS"), "a") : NULL;
    if (log) fprintf(log, "%s %.12g\n", name, value), fclose(log);
    return 0;
}

static double now_s(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static void sleep_until(double time_s) {
    struct timespec due = {(time_t)time_s, (long)(fmod(time_s, 1) * 1e9)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL)) {}
}

/* 0 for an oscillator that has not locked. */
static void tune(double center_hz) {
    pthread_mutex_lock(&tuning_mutex);
    unsigned place = ++retunes % HISTORY;
    tunings[place].from_s = now_s() + fmax(setting("STAND_IN_SETTLE_MS"), 0) / 1e3;
    tunings[place].center_hz = center_hz;
    pthread_mutex_unlock(&tuning_mutex);
}

static double center_at(double time_s) {
    pthread_mutex_lock(&tuning_mutex);
    unsigned index = retunes;
    while (index && retunes - index < HISTORY - 1 && tunings[index % HISTORY].from_s > time_s) index--;
    double center_hz = tunings[index % HISTORY].center_hz;
    pthread_mutex_unlock(&tuning_mutex);
    return center_hz;
}

static uint32_t draw(void) {
    static uint64_t state = 1;
    return (state = state * 6364136223846793005u + 1442695040888963407u) >> 33;
}

/* Carriers are rounded to whole cycles a period, so that a sample costs one addition. */
static float noise[2 * (NOISE + RUN)], circle[2 * PERIOD], signals[2 * PERIOD];

static void make_tables(void) {
    for (int i = 0; i < 2 * (NOISE + RUN); i++) {
        double radius = sqrt(-2 * log((draw() + 1.0) / 0x1p31));
        noise[i] = NOISE_DEVIATION * radius * cos(2 * M_PI * draw() / 0x1p31);
    }
    for (int i = 0; i < PERIOD; i++)
        circle[2 * i] = cos(2 * M_PI * i / PERIOD), circle[2 * i + 1] = sin(2 * M_PI * i / PERIOD);
}

static void add_carrier(double offset_hz) {
    if (fabs(offset_hz) >= fmin(rate_hz, filter_hz) / 2) return;
    unsigned cycles = lround(offset_hz / rate_hz * PERIOD) + PERIOD;
    for (unsigned i = 0; i < 2 * PERIOD; i++)
        signals[i] += CARRIER_AMPLITUDE * circle[2 * (i / 2 * cycles % PERIOD) + i % 2];
}

static void make_signals(double center_hz, int keyed) {
    float spike = fmax(setting("STAND_IN_SPIKE"), 0);
    for (int i = 0; i < 2 * PERIOD; i++) signals[i] = i % 2 ? 0 : spike;
    if (!center_hz) return;
    for (size_t c = 0; c < sizeof STEADY_HZ / sizeof *STEADY_HZ; c++)
        add_carrier(STEADY_HZ[c] - center_hz);
    if (keyed) add_carrier(KEYED_HZ - center_hz);
}

/* Until `streaming` is cleared, hands over transfers of `samples`, a multiple of RUN, as I and Q
 * in counts. A thread that is more than `depth` transfers late loses the rest, and says nothing. */
static void stream(long samples, long depth, void (*deliver)(const float *, long)) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_tables);
    float *values = malloc(2 * samples * sizeof *values);
    const long stall = setting("STAND_IN_STALL_EVERY");
    const double started_s = now_s(), transfer_s = samples / rate_hz;
    double made_hz = -1;
    int made_keyed = 0;
    long waiting = 0, resume = 0;
    for (long n = 0, sent = 0; streaming && sent != setting("STAND_IN_UNPLUG_AFTER"); sent++) {
        sleep_until(started_s + (n + 1 + (stall > 0 && sent % stall == 0)) * transfer_s);
        long taken = (now_s() - started_s) / transfer_s;
        if (!waiting && taken - n > depth) waiting = depth, resume = taken;
        for (long done = 0; done < samples; done += RUN) {
            long first = n * samples + done;
            double center_hz = center_at(started_s + first / rate_hz);
            int keyed = (long)(4 * first / rate_hz) % 2;
            if (center_hz != made_hz || keyed != made_keyed)
                make_signals(made_hz = center_hz, made_keyed = keyed);
            const float *own = &noise[2 * (draw() % NOISE)], *air = &signals[2 * (first % PERIOD)];
            for (int i = 0; i < 2 * RUN; i++) values[2 * done + i] = own[i] + air[i];
        }
        for (int i = sent == setting("STAND_IN_FLOOD_AT") ? FLOOD : 1; i; i--)
            deliver(values, 2 * samples);
        n = waiting && !--waiting ? resume : n + 1;
    }
    free(values);
}

#define LOGGED(prefix, name) \
    int prefix##_##name(void *radio, int value) { return called(#name, value); }
#define ACCEPTED(prefix, name) \
    int prefix##_##name(void) { return 0; }
