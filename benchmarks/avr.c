/* Firmware for avr.py: prints each row's class and clock cycles, then the deepest stack. */
#include <avr/interrupt.h>
#include <avr/sleep.h>
#include <stdlib.h>

#include "model.h"

#define PAINT 0xA5

static const float rows[][MODEL_N_FEATURES] PROGMEM = {
#include "rows.inc"
};
static float row[MODEL_N_FEATURES];
static volatile uint16_t overflows;
extern uint8_t __heap_start;

ISR(TIMER1_OVF_vect) { overflows++; }

static void put(char letter)
{
    loop_until_bit_is_set(UCSR0A, UDRE0);
    UDR0 = letter;
}

static __attribute__((noinline)) void print(unsigned long number)
{
    char text[11], *next = ultoa(number, text, 10);
    for (put('='); *next; next++) put(*next);
    put('\n');
}

static __attribute__((noinline)) int predict(void) { return model_predict(row); }

int main(void)
{
    uint8_t *const top = (uint8_t *)SP, *byte;
    unsigned number;
    UCSR0B = _BV(TXEN0);
    TIMSK1 = _BV(TOIE1);
    sei();
    for (byte = &__heap_start; byte < top; byte++) *(volatile uint8_t *)byte = PAINT;
    for (number = 0; number < sizeof rows / sizeof row; number++) {
        unsigned long ticks;
        int label;
        memcpy_P(row, rows[number], sizeof row);
        overflows = TCNT1 = 0;
        TCCR1B = _BV(CS11); /* a tick in eight cycles */
        label = predict();
        ticks = TCNT1;
        TCCR1B = 0;
        print(label);
        print(8 * (ticks + 65536ul * overflows));
    }
    for (byte = &__heap_start; *byte == PAINT; byte++) continue;
    print(top - byte);
    put('\n');
    cli();
    sleep_mode(); /* ends the simulation */
    return 0;
}
