// Every way in which an HSA program waits for a signal.
#pragma once
#include "submission.h"

#include <dlfcn.h>
#include <semaphore.h>

// The methods from WAIT_VALUE_POINTER on work on a signal without interrupts.
enum wait_method {
    WAIT_ANY,
    WAIT_ALL,
    WAIT_GROUP,
    WAIT_ASYNC_HANDLER,
    WAIT_BLOCKED,
    WAIT_VALUE_POINTER,
    WAIT_ACTIVE,
    WAIT_LOAD,
    WAIT_METHOD_COUNT,
};

struct wait {
    enum wait_method method;
    hsa_signal_t signal;
    hsa_signal_condition_t condition;
    hsa_signal_value_t operand;
    bool is_relaxed;
};

// Its value stays above every operand.
static hsa_signal_t idle_signal;

static bool is_satisfied(const struct wait *wait, hsa_signal_value_t value) {
    return wait->condition == HSA_SIGNAL_CONDITION_EQ ? value == wait->operand : value < wait->operand;
}

static hsa_signal_value_t wait_for_any(const struct wait *wait) {
    // ROCm 7.2 reports the satisfying value correctly for index 0 only.
    hsa_signal_t signals[] = {wait->signal, idle_signal}, satisfied_signal;
    hsa_signal_condition_t conditions[] = {wait->condition, wait->condition};
    hsa_signal_value_t operands[] = {wait->operand, wait->operand}, value;
    if (wait->method != WAIT_GROUP) {
        // A wait may return early, with no index.
        while (hsa_amd_signal_wait_any(2, signals, conditions, operands, UINT64_MAX, HSA_WAIT_STATE_BLOCKED, &value) != 0) {}
        return value;
    }
    hsa_signal_group_t group;
    CHECK(hsa_signal_group_create(2, signals, 1, &cpu_agent, &group));
    CHECK((wait->is_relaxed ? hsa_signal_group_wait_any_relaxed : hsa_signal_group_wait_any_scacquire)(
        group, conditions, operands, HSA_WAIT_STATE_BLOCKED, &satisfied_signal, &value));
    REQUIRE(satisfied_signal.handle == wait->signal.handle);
    CHECK(hsa_signal_group_destroy(group));
    return value;
}

// ROCm 6.3 has no hsa_amd_signal_wait_all.
static hsa_signal_value_t wait_for_all(struct wait wait) {
    typeof(hsa_amd_signal_wait_any) *wait_all = dlsym(RTLD_DEFAULT, "hsa_amd_signal_wait_all");
    if (!wait_all) return wait_for_any(&wait);
    hsa_signal_value_t value;
    while (wait_all(1, &wait.signal, &wait.condition, &wait.operand, UINT64_MAX, HSA_WAIT_STATE_BLOCKED, &value)) {}
    return value;
}

struct notification {
    sem_t semaphore;
    hsa_signal_value_t value;
};

static bool notify_waiter(hsa_signal_value_t value, void *argument) {
    struct notification *notification = argument;
    notification->value = value;
    sem_post(&notification->semaphore);
    return false;
}

static hsa_signal_value_t wait_for_handler(const struct wait *wait) {
    struct notification notification;
    sem_init(&notification.semaphore, 0, 0);
    CHECK(hsa_amd_signal_async_handler(wait->signal, wait->condition, wait->operand, notify_waiter, &notification));
    while (sem_wait(&notification.semaphore)) {}
    return notification.value;
}

static hsa_signal_value_t read_or_wait_once(const struct wait *wait) {
    typeof(hsa_signal_wait_relaxed) *wait_function = wait->is_relaxed ? hsa_signal_wait_relaxed : hsa_signal_wait_scacquire;
    volatile hsa_signal_value_t *pointer;
    switch (wait->method) {
    case WAIT_ANY:
    case WAIT_GROUP: return wait_for_any(wait);
    case WAIT_ALL: return wait_for_all(*wait);
    case WAIT_ASYNC_HANDLER: return wait_for_handler(wait);
    case WAIT_BLOCKED: return wait_function(wait->signal, wait->condition, wait->operand, UINT64_MAX, HSA_WAIT_STATE_BLOCKED);
    // The timeout, in nanoseconds, keeps the spinning thread from starving the simulated device.
    case WAIT_ACTIVE: return wait_function(wait->signal, wait->condition, wait->operand, 20000, HSA_WAIT_STATE_ACTIVE);
    case WAIT_LOAD: return (wait->is_relaxed ? hsa_signal_load_relaxed : hsa_signal_load_scacquire)(wait->signal);
    default: CHECK(hsa_amd_signal_value_pointer(wait->signal, &pointer)); return *pointer;
    }
}

// Waits by `method` until `signal` has decreased to `final_value`, and returns the value that the runtime reported.
static hsa_signal_value_t wait_for_signal(hsa_signal_t signal, hsa_signal_value_t final_value, enum wait_method method) {
    bool uses_equality = draw_one_in(2);
    struct wait wait = {
        .method = method,
        .signal = signal,
        .condition = uses_equality ? HSA_SIGNAL_CONDITION_EQ : HSA_SIGNAL_CONDITION_LT,
        .operand = uses_equality ? final_value : final_value + 1,
        .is_relaxed = draw_one_in(2),
    };
    for (;;) {
        hsa_signal_value_t value = read_or_wait_once(&wait);
        if (is_satisfied(&wait, value)) return value;
        usleep(POLL_INTERVAL_US);
    }
}
