"""Many observations and their masks, read once for the batch methods."""

cimport cython
cimport numpy as cnp
from libc.float cimport DBL_MAX
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from pgfast._core.calls.reader cimport count_allowed, may_have_names
from pgfast._core.features.base cimport FeatureMap
from pgfast._core.inputs cimport as_array, can_read_part, read_part
from pgfast._core.memory cimport copy_numbers, data_of, extend
from pgfast._core.simd cimport kernels
from pgfast._core.state cimport Status, allow_all

from collections.abc import Mapping

import numpy as np

from pgfast import _pieces, columns, limits
from pgfast._pieces import is_finite
from pgfast.checks import show
from pgfast.errors import DivergenceError

cnp.import_array()

cdef enum:
    SHORT = 32  # numbers in a row, up to which one pass over all rows beats one over each

cdef Py_ssize_t PIECE = _pieces.NUMBERS


@cython.internal
cdef class RowInErrors:
    cdef const Py_ssize_t* row

    def __enter__(self):
        pass

    def __exit__(self, kind, error, traceback):
        if kind in (ValueError, TypeError, DivergenceError) and self.row != NULL:
            raise kind(f"In row {self.row[0]}: {error}") from None


cdef object at_row(const Py_ssize_t* row):
    """A context that names the current row in an error."""
    cdef RowInErrors context = RowInErrors()
    context.row = row
    return context


cdef class Rows:
    """Takes an array with a row for each observation, or a list of any observations."""

    def __cinit__(self, Reader reader not None, obs, masks, str name, str masks_name, unused=None):
        cdef Py_ssize_t i = 0
        cdef Vector* x
        self.reader, self.name, self.others, self.unused = reader, name, [], unused
        x = reader.learner.stream.next.x[0]
        obs = reader.learner.source._rows(reader.by_name(obs, name) if is_table(obs) else obs)
        if isinstance(obs, Mapping):
            raise TypeError(f"{name} is the dict {show(obs)}. Pass a list of observations.")
        if is_list(obs):
            obs = list(obs)
            self.count = len(obs)
            if self.count * reader.learner.features.inputs > limits.BATCH_NUMBERS:
                refuse_size(name)
            if self.count and type(obs[0]) in (list, float, int, cnp.ndarray):
                self.listed = obs
            else:
                keep_all(self, obs, x)
            if not reader.learner.source._by_position:
                own = [reader.own_mask(row) if may_have_names(row) else None for row in obs]
                masks = or_own(masks, own)
        else:
            self.array = obs if is_long(obs) else as_array(obs, name, limits.BATCH_NUMBERS)
            if self.array.ndim == 0:
                raise ValueError(f"{name} is {show(obs)}. Pass a row for each observation.")
            self.count = len(self.array)
            if cnp.PyArray_TYPE(self.array) == cnp.NPY_DOUBLE:
                self.data = data_of(self.array)
            if self.count:  # one row shows whether they all have a valid shape
                i = first_used(self)
                first = obs[i] if cnp.PyArray_CheckExact(obs) else self.array[i]
                with at_row(&i):
                    reader.learner.features.copy(first, x, name)
                self.length = self.array.size // self.count
                self.lends = can_lend(self)
                if self.length <= SHORT:
                    self.survey()
        if masks is not None:
            take_masks(self, masks, masks_name)

    def __dealloc__(self):
        free(self.numbers.data)
        free(self.starts.data)

    cdef int survey(self) except -1:
        """Checks an array's rows all at once, if the features ask only a range."""
        cdef FeatureMap features = self.reader.learner.features
        cdef Py_ssize_t start, size = self.count * self.length
        cdef double largest = features.largest_input
        if self.sound or not size or not (features.is_identity or largest == DBL_MAX):
            return 0
        if self.data == NULL:  # numbers of other types cannot be too large
            self.sound = is_finite(self.array)
            return 0
        for start in range(0, size, PIECE):
            if not kernels.are_within(self.data + start, min(PIECE, size - start), largest):
                return 0
            PyErr_CheckSignals()
        self.sound = True
        return 0

    cdef int check(self, Py_ssize_t i, State* state) except -1:
        """`load`, but it may leave out the numbers. It is quickest after `read_once`."""
        if not self.sound or self.length > state.x[0].capacity:
            return self.load(i, state)
        state.x[0].length = self.length
        return load_mask(self, i, state)

    cdef int load(self, Py_ssize_t i, State* state) except -1:
        """Puts row `i` in `state`, or raises if it is not valid."""
        cdef Vector* x = state.x[0]
        if self.listed is not None:
            copy_object(self, self.listed[i], x)
        else:
            copy_row(self, i, x)
        if not (self.sound or self.reader.learner.features.usable(x)):
            self.reader.learner.features.refuse(x, self.name)
        return load_mask(self, i, state)

    cdef int lend(self, Py_ssize_t i, State* state) except -1:
        """`load`, but a long row may stay where it lies. Nothing may raise before `take_back`."""
        cdef Vector* x = state.x[0]
        if not self.lends or self.length > x.capacity:
            return self.load(i, state)
        cdef const double* row = self.data + i * self.length
        cdef double largest = self.reader.learner.features.largest_input
        if not (self.sound or kernels.are_within(row, self.length, largest)):
            return self.load(i, state)  # for its error
        x.length = self.length
        load_mask(self, i, state)
        self.borrower, self.own_input = x, x.input
        x.input = <double*>row
        return 0

    cdef bint equals(self, Py_ssize_t i, const Vector* x) noexcept:
        """Whether row `i` is the input of `x`. False too if that is not worth finding out."""
        cdef Py_ssize_t k, length = self.length
        if self.data == NULL or x.length != length or x.paired:
            return False
        if self.reader.learner.features.is_identity:
            return False
        for k in range(length):
            if x.input[k] != self.data[i * length + k]:
                return False
        return True

    cdef State* query(self, Py_ssize_t i) except NULL:
        """A scratch state with the sums at row `i`."""
        cdef State* state = self.reader.learner.stream.next
        self.lend(i, state)
        cdef Status status = self.reader.learner.appraise()
        self.take_back()
        self.reader.check(status)
        return state

    cdef const double* beside(self, values, str name, Py_ssize_t width) except? NULL:
        """`width` numbers for each row, which last as long as the rows do."""
        array = as_column(values, name)
        if array.ndim == 0 or len(array) != self.count or array.size != self.count * width:
            raise ValueError(
                f"{name} has shape {array.shape}, but {self.name} has {self.count} rows. "
                f"Pass {width} number{'s' * (width != 1)} for each row."
            )
        self.others.append(array)
        return data_of(array)


cdef inline int copy_object(Rows rows, row, Vector* x) except -1:
    row = rows.reader.by_name(row, rows.name) if may_have_names(row) else row
    return rows.reader.learner.features.copy(row, x, rows.name)


cdef inline int copy_row(Rows rows, Py_ssize_t i, Vector* x) except -1:
    cdef const double* row = rows.data + i * rows.length if rows.data else NULL
    cdef Py_ssize_t length = rows.length
    x.paired = False
    if rows.starts.length:
        row = rows.numbers.data + <Py_ssize_t>rows.starts.data[i]
        length, x.paired = <Py_ssize_t>row[0], row[1] != 0
        row += 2
    if length > x.capacity and not rows.reader.learner.features.reserve(x, length):
        raise MemoryError
    x.length = length
    if row:
        copy_numbers(x.input, row, length)
    else:
        read_part(rows.array, i * length, length, x.input)
    return 0


cdef inline int load_mask(Rows rows, Py_ssize_t i, State* state) except -1:
    if rows.masks is None:
        return rows.reader.read_mask(state, None, rows.name)
    cdef Py_ssize_t choices = rows.reader.learner.actions.choices
    if rows.flags and rows.reader.choices(state) == choices:
        allow_all(state, choices)
        memcpy(state.allowed, rows.flags + i * choices, choices * sizeof(double))
        state.masked = True
        if count_allowed(state) > 0:
            return 0
    return rows.reader.read_flags(state, rows.masks[i], rows.name)


cdef bint is_long(rows) except -1:
    """Whether it is an array whose rows are best converted one at a time, in the cache."""
    if not can_read_part(rows) or cnp.PyArray_NDIM(rows) < 2:
        return False
    return SHORT * len(rows) < cnp.PyArray_SIZE(rows) <= limits.BATCH_NUMBERS


cdef object as_column(values, str name):
    return as_array(list(values) if is_list(values) else values, name, limits.BATCH_NUMBERS)


cdef bint is_list(rows) except -1:
    if isinstance(rows, (list, tuple)):
        return True
    return getattr(rows, "dtype", None) == object and getattr(rows, "ndim", 0) > 0


cdef bint is_table(rows) except -1:
    return may_have_names(rows) and hasattr(rows, "columns")


cdef bint is_unused(Rows rows, Py_ssize_t i) except -1:
    return rows.unused is not None and i < len(rows.unused) and rows.unused[i]


cdef Py_ssize_t first_used(Rows rows) except -1:
    cdef Py_ssize_t i = 0
    while i + 1 < rows.count and is_unused(rows, i):
        i += 1
    return i


cdef object or_own(masks, list own):
    """Where no mask is given, the one that the observation holds."""
    if all([mask is None for mask in own]):
        return masks
    if masks is None:
        return own
    if is_list(masks) and len(masks) == len(own):
        return [inner if given is None else given for given, inner in zip(masks, own)]
    return masks


cdef int read_once(list batches) except -1:
    """Readies `Rows` of one count for being checked first and learned from after.

    Listed rows go to one array for them all, which the allocator can keep from call to call.
    """
    cdef Rows rows
    cdef list listed = [rows for rows in batches if rows.listed is not None]
    cdef Py_ssize_t length = first_length(listed[0]) if listed else 0
    if length and (<Rows>listed[0]).count * length <= limits.BATCH_NUMBERS:
        tables = np.empty((len(listed), (<Rows>listed[0]).count, length))
        for i, rows in enumerate(listed):
            tabulate(rows, tables[i], length)
    for rows in batches:
        rows.survey()
    return 0


cdef Py_ssize_t first_length(Rows rows) except -1:
    cdef Vector* x = rows.reader.learner.stream.next.x[0]
    cdef Py_ssize_t i = first_used(rows)
    with at_row(&i):
        copy_object(rows, rows.listed[i], x)
    return 0 if x.paired else x.length


cdef int tabulate(Rows rows, table, Py_ssize_t length) except -1:
    """Moves listed rows to the table, if they all have its length."""
    cdef Vector* x = rows.reader.learner.stream.next.x[0]
    cdef double* data = data_of(table)
    cdef Py_ssize_t i = 0
    cdef bint sound = True
    with at_row(&i):
        for i in range(rows.count):
            breathe(i)
            if is_unused(rows, i):
                memset(data + i * length, 0, length * sizeof(double))
                continue
            copy_object(rows, rows.listed[i], x)
            if x.length != length or x.paired:
                return 0
            sound &= rows.reader.learner.features.usable(x)
            copy_numbers(data + i * length, x.input, length)
    rows.array, rows.data, rows.length, rows.listed, rows.sound = table, data, length, None, sound
    rows.lends = can_lend(rows)
    return 0


cdef bint can_lend(Rows rows) except -1:
    """A critic apart reads the row later."""
    return (
        rows.length > SHORT and rows.data != NULL and rows.reader.learner.features.is_identity
        and not rows.reader.learner.settings.separates_critic
    )


cdef int keep_all(Rows rows, list obs, Vector* x) except -1:
    cdef Py_ssize_t i = 0
    with at_row(&i):
        for i in range(rows.count):
            if is_unused(rows, i):
                x.length = 0
            else:
                copy_object(rows, obs[i], x)
            keep(rows, x)
            breathe(i)
    return 0


cdef int refuse_size(str name) except -1:
    raise ValueError(f"{name} passes {limits.BATCH_NUMBERS:,} numbers. Split the batch.")


cdef int keep(Rows rows, const Vector* x) except -1:
    cdef Py_ssize_t at = rows.numbers.length
    if at + x.length > limits.BATCH_NUMBERS:
        refuse_size(rows.name)
    if extend(&rows.numbers, 2 + x.length) == NULL or extend(&rows.starts, 1) == NULL:
        raise MemoryError
    rows.starts.data[rows.starts.length - 1] = at
    rows.numbers.data[at], rows.numbers.data[at + 1] = x.length, x.paired
    memcpy(rows.numbers.data + at + 2, x.input, x.length * sizeof(double))
    return 0


cdef int take_masks(Rows rows, masks, str name) except -1:
    cdef Py_ssize_t i = 0, choices = rows.reader.learner.actions.choices
    cdef bint has_parts = rows.reader.learner.actions.has_parts
    if is_table(masks):
        masks = columns.mask_in_order(masks)
    if has_parts and not is_list(masks):
        masks = rows.reader.learner.actions.space.mask_rows(masks)
    if is_list(masks):
        rows.masks = list(masks)
        with at_row(&i):
            for i in range(len(rows.masks)):
                if is_unused(rows, i):
                    rows.masks[i] = None
                if may_have_names(rows.masks[i]):
                    rows.masks[i] = columns.mask_in_order(rows.masks[i])
                if rows.masks[i] is not None and has_parts:
                    rows.masks[i] = rows.reader.learner.actions.space.joint_mask(rows.masks[i])
                if rows.masks[i] is not None:
                    rows.masks[i] = as_array(rows.masks[i], name, limits.INPUTS)
                breathe(i)
    else:
        rows.masks = as_array(masks, name, limits.BATCH_NUMBERS)
        if rows.masks.ndim == 0:
            rows.masks = rows.masks.reshape(1)
        if choices and rows.masks.shape == (rows.count, choices):
            rows.flags = data_of(rows.masks)
    if len(rows.masks) != rows.count:
        raise ValueError(
            f"{name} has {len(rows.masks)} rows, but {rows.name} has {rows.count}. "
            "Pass a mask for each row."
        )
    return 0
