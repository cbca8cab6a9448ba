/* The proleptic Gregorian calendar. Years here begin in March, so that a leap day is the last of its year. */
#include "model/text.h"

enum { DAYS_IN_400_YEARS = 146097, DAYS_FROM_YEAR_0_TO_1970 = 719468 };

static int64_t divide_down(int64_t number, int64_t by) {
    return number / by - (number % by < 0);
}

int64_t seam_days_from_date(int64_t year, int month, int day) {
    year -= month < 3;
    int days_before_month = (153 * ((month + 9) % 12) + 2) / 5;
    int64_t leap_days = divide_down(year, 4) - divide_down(year, 100) + divide_down(year, 400);
    return year * 365 + leap_days + days_before_month + day - 1 - DAYS_FROM_YEAR_0_TO_1970;
}

void seam_date_from_days(int64_t days, int64_t *year, int *month, int *day) {
    days += DAYS_FROM_YEAR_0_TO_1970;
    int64_t cycles = divide_down(days, DAYS_IN_400_YEARS);
    int left = (int)(days - cycles * DAYS_IN_400_YEARS);
    int centuries = MIN(left / 36524, 3);
    left -= centuries * 36524;
    int quadrennia = left / 1461;
    left -= quadrennia * 1461;
    int years = MIN(left / 365, 3);
    left -= years * 365;
    int months = (5 * left + 2) / 153;
    *day = left - (153 * months + 2) / 5 + 1;
    *month = (months + 2) % 12 + 1;
    *year = cycles * 400 + (centuries * 100 + quadrennia * 4 + years + (*month < 3));
}

bool seam_date_valid(int64_t year, int month, int day) {
    static const int lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    if (month < 1 || month > 12 || day < 1)
        return false;
    return day <= lengths[month - 1] ||
           (month == 2 && day == 29 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}
