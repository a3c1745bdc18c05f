// The journal: a file that all processes on the device map, and that tests/src/simulated/journal.rs reads.
//
// A record is in the page cache as soon as it is stored, so it survives SIGKILL, `_exit` and `exec`. The mapping needs
// no open descriptor.
#include "device.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>

static struct journal {
    // The header has the size of one record.
    uint64_t record_count, collective_start_count, padding[14];
    struct journal_record records[];
} *journal;

static uint64_t record_capacity;

static void map_journal_once(void) {
    char path[PATH_MAX];
    struct stat status;
    snprintf(path, sizeof path, "%s/journal", settings.root);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status)) abort_with_message("cannot open %s: %m", path);
    journal = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (journal == MAP_FAILED) abort_with_message("cannot map %s: %m", path);
    // Without this, the first store reads megabytes of the sparse file ahead.
    madvise(journal, status.st_size, MADV_RANDOM);
    record_capacity = status.st_size / sizeof(struct journal_record) - 1;
    close(fd);
}

void map_journal(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, map_journal_once);
}

void append_journal_record(enum record_kind kind, struct journal_record record) {
    uint64_t index = __atomic_fetch_add(&journal->record_count, 1, __ATOMIC_RELAXED);
    if (index >= record_capacity) abort_with_message("the journal is full at %lu records", record_capacity);
    record.pid = getpid();
    journal->records[index] = record;
    // The kind is stored last, so a record that SIGKILL interrupts has kind 0.
    STORE(&journal->records[index].kind, kind);
}

uint64_t *get_collective_start_count(void) { return &journal->collective_start_count; }
