/* Stands in for librtlsdr with an R820T, under the real SoapyRTLSDR module. See air.h.
 *
 * As the real one, it starts unprogrammed, and reports success for a tuning below its oscillator's
 * range. As the rtl-sdr-blog fork, it takes offset tuning for the bias tee.
 *
 * STAND_IN_PRODUCT: the USB product's name. A dongle with a name has an upconverter and another
 * crystal, and is mistuned unless this is built with -DKNOWN_PRODUCT='"that name"'.
 * STAND_IN_TOP_MHZ=n: tuning above that is refused.
 */
#include "air.h"

enum { R820T = 5, R828D = 6, TRANSFERS = 15 };
static const double LOWEST_HZ = 1770e6 / 64 - 1.625e6;
static uint32_t asked_hz;
static int gain_tenths, ppm, direct;
static void (*callback)(uint8_t *, uint32_t, void *), *context;
static uint8_t *bytes;

static const char *product(void) { return getenv("STAND_IN_PRODUCT"); }

static int is_known(void) {
#ifdef KNOWN_PRODUCT
    return product() && !strcmp(product(), KNOWN_PRODUCT);
#else
    return 0;
#endif
}

static void deliver(const float *values, long count) {
    for (long i = 0; i < count; i++) bytes[i] = (uint8_t)(127.9f + values[i]);
    callback(bytes, count, context);
}

int rtlsdr_read_async(void *dongle, void (*to)(uint8_t *, uint32_t, void *), void *user,
                      uint32_t transfers, uint32_t length) {
    callback = to, context = user, bytes = malloc(length);
    stream(length / 2, transfers ? transfers : TRANSFERS, deliver);
    free(bytes);
    return 0;
}
int rtlsdr_reset_buffer(void *dongle) { return streaming = 1, called("start", 1); }
int rtlsdr_cancel_async(void *dongle) { return streaming = 0; }

uint32_t rtlsdr_get_device_count(void) { return !getenv("STAND_IN_ABSENT"); }
const char *rtlsdr_get_device_name(uint32_t index) { return "Stand-in RTL2832U"; }
int rtlsdr_get_index_by_serial(const char *serial) { return 0; }
int rtlsdr_get_device_usb_strings(uint32_t index, char *maker, char *name, char *serial) {
    strcpy(maker, "mabcss"), strcpy(serial, "00000001");
    snprintf(name, 256, "%s", product() ? product() : "stand-in");
    return 0;
}
int rtlsdr_open(void **dongle, uint32_t index) {
    rate_hz = 1.3e6, filter_hz = 6e6, asked_hz = ppm = direct = 0;
    tune(0);
    return *dongle = &asked_hz, 0;
}
int rtlsdr_get_tuner_type(void *dongle) { return product() ? R828D : R820T; }

int rtlsdr_set_center_freq(void *dongle, uint32_t hz) {
    called("set_center_freq", hz);
    long top_mhz = getenv("STAND_IN_TOP_MHZ") ? setting("STAND_IN_TOP_MHZ") : 1766;
    if (hz > top_mhz * 1e6) return asked_hz = 0, -1;
    int locks = direct ? hz <= 28.8e6 : product() ? is_known() : hz >= LOWEST_HZ;
    tune(locks ? hz : 0);
    return asked_hz = hz, 0;
}
uint32_t rtlsdr_get_center_freq(void *dongle) { return asked_hz; }

int rtlsdr_set_sample_rate(void *dongle, uint32_t hz) {
    called("set_sample_rate", hz);
    int possible = (hz > 225000 && hz <= 300000) || (hz > 900000 && hz <= 3200000);
    return possible ? (rate_hz = filter_hz = hz, 0) : -22;
}
uint32_t rtlsdr_get_sample_rate(void *dongle) { return rate_hz; }
int rtlsdr_set_tuner_bandwidth(void *dongle, uint32_t hz) {
    filter_hz = hz ? hz : rate_hz;
    return called("set_tuner_bandwidth", hz);
}

int rtlsdr_set_tuner_gain(void *dongle, int tenths) {
    return called("set_tuner_gain", gain_tenths = tenths);
}
int rtlsdr_get_tuner_gain(void *dongle) { return gain_tenths; }
int rtlsdr_get_tuner_gains(void *dongle, int *tenths) {
    if (tenths) tenths[0] = 0, tenths[1] = 496;
    return 2;
}

int rtlsdr_set_freq_correction(void *dongle, int value) {
    return value == ppm ? -2 : called("set_freq_correction", ppm = value);
}
int rtlsdr_get_freq_correction(void *dongle) { return ppm; }
int rtlsdr_set_direct_sampling(void *dongle, int input) {
    return called("set_direct_sampling", direct = input);
}
int rtlsdr_set_offset_tuning(void *dongle, int on) { return called("set_bias_tee", on), -2; }

LOGGED(rtlsdr, set_bias_tee) LOGGED(rtlsdr, set_agc_mode) LOGGED(rtlsdr, set_tuner_gain_mode)
ACCEPTED(rtlsdr, close) ACCEPTED(rtlsdr, set_testmode) ACCEPTED(rtlsdr, set_tuner_if_gain)
