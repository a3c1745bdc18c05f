// A pseudorandom generator (SplitMix64) with one state for each thread, so that a thread's steps depend on the seed alone.
#pragma once
#include <stdbool.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define CHOOSE_ELEMENT(array) ((array)[draw_below(COUNT_OF(array))])

static __thread uint64_t generator_state;

static inline void seed_generator(uint64_t seed, uint32_t stream_index) {
    generator_state = seed << 8 | stream_index;
}

// Returns a value in 0..limit, excluding `limit`.
static inline uint32_t draw_below(uint32_t limit) {
    uint64_t bits = generator_state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (bits ^ bits >> 31) % limit;
}

// Returns a value in minimum..maximum, including both.
static inline uint32_t draw_between(uint32_t minimum, uint32_t maximum) {
    return minimum + draw_below(maximum - minimum + 1);
}

static inline bool draw_one_in(uint32_t count) { return draw_below(count) == 0; }
