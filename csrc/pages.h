/* Which pages of a large table have been written to, so that saving it need not read the rest. */
#ifndef PGFAST_PAGES_H
#define PGFAST_PAGES_H

#ifdef __linux__
#include <sys/mman.h>
#endif

#include "vectors.h"

#define PAGE 512 /* doubles */

/* A row belongs to the page in which it starts. */
APART void mark_pages(uint8_t *marks, const uint32_t *rows, ptrdiff_t count) {
    for (ptrdiff_t k = 0; k < count; k++) marks[rows[k] / PAGE] = 1;
}

/* Lists the rows that start in these pages and hold more than zeros, and returns their count. */
APART ptrdiff_t list_rows(const double *table, ptrdiff_t rows, ptrdiff_t stride,
                          const int64_t *pages, ptrdiff_t page_count, int64_t *found) {
    ptrdiff_t count = 0;
    for (ptrdiff_t p = 0; p < page_count; p++) {
        ptrdiff_t start = pages[p] * PAGE, row = (start + stride - 1) / stride;
        for (; row < rows && row * stride < start + PAGE; row++) {
            narrow_mask bits = {0};
            if (stride == 1) bits -= table[row] != 0;
            for (ptrdiff_t j = 0; j + NARROW <= stride; j += NARROW)
                bits |= AT(const narrow, table + row * stride + j) != 0;
            if (any_narrow(bits)) found[count++] = row;
        }
    }
    return count;
}

/* From 4 MB on NumPy asks Linux for huge pages, and the first write to each clears 2 MB. This is
 * only advice, so it may fail. */
APART void want_huge_pages(void *table, size_t bytes, int wanted) {
#ifdef MADV_HUGEPAGE
    size_t before = (uintptr_t)table % (PAGE * sizeof(double));
    int advice = wanted ? MADV_HUGEPAGE : MADV_NOHUGEPAGE;
    if (bytes >= 1 << 22) madvise((char *)table - before, before + bytes, advice);
#else
    (void)table, (void)bytes, (void)wanted;
#endif
}

#endif
