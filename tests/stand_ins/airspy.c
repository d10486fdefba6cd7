/* Stands in for libairspy with an R2, under the real SoapyAirspy module. See air.h.
 *
 * As the real one, it starts untuned at 10 MS/s, and stays there when it refuses a rate.
 * STAND_IN_STUCK_RATE: it refuses even the rates that it lists.
 */
#include "air.h"

enum { SAMPLES = 65536, TRANSFERS = 16, REFUSED = -1000 };
static const uint32_t RATES_HZ[] = {10000000, 2500000};

static struct {
    void *device, *context;
    float *values;
    int samples;
    uint64_t dropped;
    int type;
} transfer;
static int (*callback)(void *);
static pthread_t thread;

static void deliver(const float *values, long count) {
    static float scaled[2 * SAMPLES];
    for (long i = 0; i < count; i++) scaled[i] = values[i] / 128;
    transfer.values = scaled, transfer.samples = count / 2;
    callback(&transfer);
}
static void *pump(void *unused) { return stream(SAMPLES, TRANSFERS, deliver), NULL; }

int airspy_start_rx(void *radio, int (*to)(void *), void *user) {
    if (atomic_exchange(&streaming, 1)) return REFUSED;
    callback = to, transfer.context = user;
    return called("start", 1), pthread_create(&thread, NULL, pump, NULL);
}
int airspy_stop_rx(void *radio) {
    return atomic_exchange(&streaming, 0) ? pthread_join(thread, NULL) : 0;
}
int airspy_is_streaming(void *radio) { return streaming; }
int airspy_close(void *radio) { return airspy_stop_rx(radio); }

void airspy_lib_version(uint32_t version[3]) { version[0] = 1, version[1] = version[2] = 0; }
int airspy_list_devices(uint64_t *serials, int most) {
    return *serials = 1, !getenv("STAND_IN_ABSENT");
}
int airspy_open(void **radio) {
    rate_hz = RATES_HZ[0], filter_hz = 0.9 * rate_hz;
    tune(0);
    return *radio = &transfer, 0;
}
int airspy_open_sn(void **radio, uint64_t serial) { return airspy_open(radio); }

int airspy_get_samplerates(void *radio, uint32_t *out, uint32_t count) {
    if (count) memcpy(out, RATES_HZ, count * sizeof *out);
    else *out = sizeof RATES_HZ / sizeof *RATES_HZ;
    return 0;
}
int airspy_set_samplerate(void *radio, uint32_t hz) {
    called("set_samplerate", hz);
    if (getenv("STAND_IN_STUCK_RATE") || (hz != RATES_HZ[0] && hz != RATES_HZ[1])) return REFUSED;
    return rate_hz = hz, filter_hz = 0.9 * hz, 0;
}
int airspy_set_freq(void *radio, uint32_t hz) {
    tune(hz >= 24e6 && hz <= 1750e6 ? hz : 0);
    return called("set_freq", hz);
}

#define BYTE_SETTER(name, logged, top) \
    int airspy_##name(void *radio, uint8_t value) { return called(logged, fmin(value, top)); }
BYTE_SETTER(set_lna_gain, "set_lna_gain", 14) BYTE_SETTER(set_mixer_gain, "set_mixer_gain", 15)
BYTE_SETTER(set_vga_gain, "set_vga_gain", 15) BYTE_SETTER(set_rf_bias, "set_bias_tee", 1)
BYTE_SETTER(set_lna_agc, "set_lna_agc", 1) BYTE_SETTER(set_mixer_agc, "set_mixer_agc", 1)
ACCEPTED(airspy, set_packing) ACCEPTED(airspy, set_sample_type)
