"""The innermost loops of the recurrent kernels, in vector code: a tile of a matrix product, and the cells' gates."""

from collections.abc import Callable, Sequence

from hf_reprlearn.ops.recurrence.simd import LANES, REGISTERS, Array, Value, Variable, simd

PANEL = 4 * LANES
"""The columns of a tile. The last panel of a matrix may be half as wide."""

TILE_ROWS = 6 if REGISTERS == 32 else 3
"""The rows of a tile. Its sums take three quarters of the registers, and leave the rest to the factors."""

ELMAN, GRU, LSTM = 1, 3, 4  # each cell's number of gates

# A minimax fit, highest power first: tanh(x) = x P(x²) / Q(x²) within 2e-8, up to a limit where it is 1 in float32.
_NUMERATOR = (1.33377159e-08, 2.05958431e-05, 0.00349474397, 0.133803055, 1.0)
_DENOMINATOR = (7.76932015e-07, 0.000328428085, 0.0258737374, 0.467136229, 1.0)
_LIMIT = 9.0


@simd
def multiply_tile(
    inputs: Array,
    first: Value,
    rows: Value,
    columns: Value,
    depth: Value,
    panels: Array,
    panel: Value,
    added: Array,
    added_rows: Array,
    outputs: Array,
    output_rows: Array,
) -> None:
    """Do the work of `kernels.multiply` for one panel of `columns`, and up to `TILE_ROWS` rows from `first` on."""

    def emit(height: int, width: int) -> None:
        places = [(row, column) for column in range(0, width, LANES) for row in range(height)]
        sums = {place: Variable(rows.builder) for place in places}
        for row, column in places:
            added.prefetch(added_rows[first + row], panel * PANEL + column)
        for k in depth.steps():
            factors = [inputs.broadcast(first + row, k) for row in range(height)]
            weights = {column: panels[panel, k, column] for column in range(0, width, LANES)}
            for (row, column), total in sums.items():
                total.set(factors[row].times_plus(weights[column], total.get()))
        sources, targets = ([each[first + row] for row in range(height)] for each in (added_rows, output_rows))
        for (row, column), total in sums.items():
            at = panel * PANEL + column
            outputs[targets[row], at] = total.get() + added[sources[row], at]

    for height in range(1, TILE_ROWS + 1):
        for width in (PANEL // 2, PANEL):
            with rows.equals(height), columns.equals(width):
                emit(height, width)


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    total = x.like(coefficients[0])
    for coefficient in coefficients[1:]:
        total = total.times_plus(x, coefficient)
    return total


def tanh(x: Value) -> Value:
    x = x.at_least(-_LIMIT).at_most(_LIMIT)
    square = x * x
    return x * _polynomial(square, _NUMERATOR) / _polynomial(square, _DENOMINATOR)


def sigmoid(x: Value) -> Value:
    return tanh(x * 0.5).times_plus(0.5, 0.5)


Gate = Callable[[int], Value]


def _elman(total: Gate, of_input: Gate, memory: Value) -> tuple[Value, Value]:
    return tanh(total(0)), memory


def _gru(of_state: Gate, of_input: Gate, state: Value) -> tuple[Value, Value]:
    reset, update = (sigmoid(of_input(gate) + of_state(gate)) for gate in range(2))
    candidate = tanh(of_input(2) + reset * of_state(2))
    state = candidate + update * (state - candidate)
    return state, state


def _lstm(total: Gate, of_input: Gate, memory: Value) -> tuple[Value, Value]:
    input_gate, forget_gate, output_gate = (sigmoid(total(gate)) for gate in (0, 1, 3))
    memory = forget_gate * memory + input_gate * tanh(total(2))
    return output_gate * tanh(memory), memory


@simd
def advance(
    cell: Value,
    row: Value,
    sums: Array,
    table: Array,
    table_row: Value,
    hidden: Array,
    memory: Array,
    states: Array,
    token: Value,
    column: Value,
) -> None:
    """Take one sequence a step on: update its `row` of `hidden` and `memory`, and write `states[token, column:]`.

    `sums[row]` has the gates' inputs. For a GRU it has only the state's share, and `table[table_row]` has the rest.
    """
    size = hidden.shape[1]

    def gates(array: Array, index: Value, unit: Value) -> Gate:
        return lambda gate: array[index, size * gate + unit]

    for kind, equations in ((ELMAN, _elman), (GRU, _gru), (LSTM, _lstm)):
        with cell.equals(kind):
            for unit in size.steps(LANES):
                given = gates(sums, row, unit), gates(table, table_row, unit), memory[row, unit]
                state, memory[row, unit] = equations(*given)
                hidden[row, unit] = states[token, column + unit] = state


@simd
def pool_window(responses: Array, window: Array, best: Array) -> None:
    """Raise `best`, `(1, filters)`, to the sum of the rows of `responses` that `window` lists."""
    for column in best.shape[1].steps(LANES):
        total = Variable(column.builder)
        for offset in window.shape[0].steps():
            total.set(total.get() + responses[window[offset], column])
        best[0, column] = total.get().at_least(best[0, column])


@simd
def store_tanh(values: Array, outputs: Array, row: Value, first: Value) -> None:
    """Write tanh of `values`, `(1, size)`, to `outputs[row, first:]`."""
    for column in values.shape[1].steps(LANES):
        outputs[row, first + column] = tanh(values[0, column])


@simd
def take_ticket(tickets: Array) -> Value:
    """Return the next number that no thread has had."""
    return tickets.count_up()
