#include "physics.h"

#include <cstdio>

void print_report(const Body& body, double distance) {
    std::printf("%-5s  escape %5.0f m/s  transfer %4.0f m/s  period %.3f days\n", body.name.c_str(),
                escape_speed(body), transfer_cost(body, body.radius, distance),
                in_days(orbital_period(body, distance)));
}
