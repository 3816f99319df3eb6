/* Firmware for cortex_m.py: prints each row's class and timer ticks, then the deepest stack. */
#include "model.h"

#define STACK_TOP 0x20010000u
#define STACK_BOTTOM 0x20000000u
#define PAINT 0xA5A5A5A5u
#define REGISTER(address) (*(volatile unsigned *)(address))
#define FPU_ACCESS REGISTER(0xE000ED88)
#define TIMER_CONTROL REGISTER(0xE000E010)
#define TIMER_RELOAD REGISTER(0xE000E014)
#define TIMER_VALUE REGISTER(0xE000E018)
#define TIMER_MASK 0xFFFFFFu

enum { HOST_WRITE = 0x04, HOST_EXIT = 0x18, EXIT_OK = 0x20026 };

static void call_host(int operation, const void *argument)
{
    register int r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
}

static __attribute__((noinline)) void print(unsigned number)
{
    char text[12], *first = text + 10;
    text[10] = '\n';
    text[11] = 0;
    do *--first = (char)('0' + number % 10); while (number /= 10);
    call_host(HOST_WRITE, first);
}

static __attribute__((noinline)) int predict(const float *row) { return model_predict(row); }

static __attribute__((noinline)) void measure(void)
{
    unsigned row, top, word;
    __asm__ volatile("mov %0, sp" : "=r"(top));
    for (word = STACK_BOTTOM; word < top; word += 4) REGISTER(word) = PAINT;
    for (row = 0; row < N_ROWS; row++) {
        const unsigned before = TIMER_VALUE;
        const int label = predict((const float *)ROWS_AT + row * MODEL_N_FEATURES);
        const unsigned ticks = (before - TIMER_VALUE) & TIMER_MASK;
        print((unsigned)label);
        print(ticks);
    }
    for (word = STACK_BOTTOM; REGISTER(word) == PAINT; word += 4) continue;
    print(top - word);
}

void start(void)
{
    FPU_ACCESS |= 0xFu << 20;
    TIMER_RELOAD = TIMER_MASK;
    TIMER_CONTROL = 5; /* on, at the processor's clock */
    measure();
    call_host(HOST_EXIT, (const void *)EXIT_OK);
}

__attribute__((section(".vectors"))) const struct {
    unsigned stack;
    void (*reset)(void);
} vectors = {STACK_TOP, start};
