#include "physics.h"

// The two burns of a Hohmann transfer between circular orbits.
double transfer_cost(const Body& body, double from, double to) {
    const double departure = circular_speed(body, from) * (std::sqrt(2 * to / (from + to)) - 1);
    const double arrival = circular_speed(body, to) * (1 - std::sqrt(2 * from / (from + to)));
    return departure + arrival;
}
