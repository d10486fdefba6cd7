/* Stands in for librtlsdr under the real SoapyRTLSDR module, and plays a scene in real time.
 *
 * On the air: steady carriers at 433.32 and 434.22 MHz, and one at 434.52 MHz that is on in
 * every other quarter of a second. They land wherever the tuning and the rate put them.
 *
 * STAND_IN_ABSENT: no dongle. STAND_IN_UNPLUG_AFTER=n: silence after n buffers.
 * STAND_IN_FLOOD_AT=n: from buffer n, forty buffers at once, which overflows the module.
 * STAND_IN_SPIKE=n: a DC offset of n counts. STAND_IN_TOP_MHZ=n: tuning above that is refused.
 */
#include <complex.h>
#include <math.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { CARRIERS = 3, FLOOD_BUFFERS = 40, R820T = 5 };
static const double carrier_hz[CARRIERS] = {433.32e6, 434.22e6, 434.52e6};
static uint32_t rate_hz = 2048000;
static _Atomic uint32_t center_hz = 100000000;
static int gain_tenths, ppm;
static atomic_int cancelled;

static long setting(const char *name) { return getenv(name) ? atol(getenv(name)) : -1; }

static uint8_t digitise(double counts) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    double noise = -2 * 1023;
    for (int shift = 24; shift < 64; shift += 10) noise += (state >> shift) & 1023;
    return (uint8_t)(127.9 + counts + noise / 100);
}

static void render(uint8_t *bytes, uint32_t samples, uint64_t first) {
    double spike = fmax(setting("STAND_IN_SPIKE"), 0);
    double complex phasor[CARRIERS], turn[CARRIERS];
    for (int c = 0; c < CARRIERS; c++) {
        double cycles = (carrier_hz[c] - center_hz) / rate_hz;
        phasor[c] = fabs(cycles) < 0.5 ? 8 * cexp(2 * I * M_PI * cycles * first) : 0;
        turn[c] = cexp(2 * I * M_PI * cycles);
    }
    for (uint32_t i = 0; i < samples; i++) {
        double complex air = phasor[0] + phasor[1] + phasor[2] * (4 * (first + i) / rate_hz % 2);
        bytes[2 * i] = digitise(creal(air) + spike);
        bytes[2 * i + 1] = digitise(cimag(air));
        for (int c = 0; c < CARRIERS; c++) phasor[c] *= turn[c];
    }
}

int rtlsdr_read_async(void *dongle, void (*deliver)(uint8_t *, uint32_t, void *), void *user,
                      uint32_t buffers, uint32_t length) {
    uint8_t *bytes = malloc(length);
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    for (long n = 0; !cancelled && n != setting("STAND_IN_UNPLUG_AFTER"); n++) {
        render(bytes, length / 2, (uint64_t)n * length / 2);
        due.tv_nsec += 500000000LL * length / rate_hz;
        due.tv_sec += due.tv_nsec / 1000000000;
        due.tv_nsec %= 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
        int repeats = n == setting("STAND_IN_FLOOD_AT") ? FLOOD_BUFFERS : 1;
        while (repeats--) deliver(bytes, length, user);
    }
    free(bytes);
    return 0;
}

int rtlsdr_cancel_async(void *dongle) { return cancelled = 1, 0; }
uint32_t rtlsdr_get_device_count(void) { return !getenv("STAND_IN_ABSENT"); }
const char *rtlsdr_get_device_name(uint32_t index) { return "Stand-in RTL2832U"; }
int rtlsdr_get_index_by_serial(const char *serial) { return 0; }
int rtlsdr_get_device_usb_strings(uint32_t index, char *maker, char *product, char *serial) {
    strcpy(maker, "mabcss"), strcpy(product, "stand-in"), strcpy(serial, "00000001");
    return 0;
}
int rtlsdr_open(void **dongle, uint32_t index) { return *dongle = &rate_hz, 0; }
int rtlsdr_get_tuner_type(void *dongle) { return R820T; }

int rtlsdr_set_center_freq(void *dongle, uint32_t hz) {
    long top_mhz = getenv("STAND_IN_TOP_MHZ") ? setting("STAND_IN_TOP_MHZ") : 1766;
    return hz < 24000000 || hz > top_mhz * 1000000 ? -1 : (center_hz = hz, 0);
}
uint32_t rtlsdr_get_center_freq(void *dongle) { return center_hz; }
int rtlsdr_set_sample_rate(void *dongle, uint32_t hz) {
    int possible = (hz > 225000 && hz <= 300000) || (hz > 900000 && hz <= 3200000);
    return possible ? (rate_hz = hz, 0) : -22;
}
uint32_t rtlsdr_get_sample_rate(void *dongle) { return rate_hz; }
int rtlsdr_set_tuner_gain(void *dongle, int tenths) { return gain_tenths = tenths, 0; }
int rtlsdr_get_tuner_gain(void *dongle) { return gain_tenths; }
int rtlsdr_get_tuner_gains(void *dongle, int *tenths) {
    if (tenths) tenths[0] = 0, tenths[1] = 496;
    return 2;
}

int rtlsdr_set_freq_correction(void *device, int value) { ppm = value; return 0; }
int rtlsdr_get_freq_correction(void *device) { return ppm; }

#define ACCEPTED(name) int rtlsdr_##name(void) { return 0; }
ACCEPTED(close) ACCEPTED(reset_buffer)
ACCEPTED(set_agc_mode) ACCEPTED(set_bias_tee) ACCEPTED(set_direct_sampling) ACCEPTED(set_testmode)
ACCEPTED(set_offset_tuning) ACCEPTED(set_tuner_bandwidth) ACCEPTED(set_tuner_gain_mode)
ACCEPTED(set_tuner_if_gain)
