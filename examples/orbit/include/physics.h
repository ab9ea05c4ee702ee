// Every unit includes this header, and each uses a different part of it.
#pragma once

#include <cmath>
#include <string>
#include <vector>

struct Body {
    std::string name;
    double gravitational_parameter;  // m^3/s^2
    double radius;                   // m
};

inline double circular_speed(const Body& body, double distance) {
    return std::sqrt(body.gravitational_parameter / distance);
}

inline double in_days(double seconds) { return seconds / 86400.0; }

std::vector<Body> known_bodies();
double escape_speed(const Body& body);
double orbital_period(const Body& body, double distance);
double transfer_cost(const Body& body, double from, double to);
void print_report(const Body& body, double distance);
