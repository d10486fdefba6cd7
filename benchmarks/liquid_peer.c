/* liquid-dsp's polyphase channelizer, from complex samples to the power in each channel. */
#include <complex.h>
#include <liquid/liquid.h>

void *peer_create(unsigned channels, unsigned taps, float *prototype) {
    return firpfbch_crcf_create(LIQUID_ANALYZER, channels, taps, prototype);
}

void peer_add_energy(void *peer, unsigned channels, unsigned rows, float complex *samples,
                     float *energy) {
    float complex out[channels];
    for (unsigned row = 0; row < rows; row++) {
        firpfbch_crcf_analyzer_execute(peer, samples + (unsigned long)row * channels, out);
        for (unsigned c = 0; c < channels; c++)
            energy[c] += crealf(out[c]) * crealf(out[c]) + cimagf(out[c]) * cimagf(out[c]);
    }
}

void peer_destroy(void *peer) { firpfbch_crcf_destroy(peer); }
