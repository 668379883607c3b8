// Decodes PTX text, and rejects all that the interpreter does not know.
#include <cuda.h>

#include <algorithm>
#include <cstdarg>

#include "program.h"

std::string format(const char *pattern, ...) {
    char text[1024];
    va_list args;
    va_start(args, pattern);
    vsnprintf(text, sizeof text, pattern, args);
    va_end(args);
    return text;
}

namespace {

Opcodes all_opcodes() {
    Opcodes all = {
        {"bra", {"l", nullptr, Flow::branch}},
        {"bra.uni", {"l", nullptr, Flow::branch}},
        {"bar.sync", {"i", nullptr, Flow::barrier}},
        {"ret", {"", nullptr, Flow::exit}},
    };
    add_arithmetic(all);
    add_accesses(all);
    add_tensor_cores(all);
    return all;
}

// Tokens splits text into words and single marks.
class Tokens {
  public:
    explicit Tokens(const char *text) : rest(text) { take(); }

    std::string next; // empty at the end
    int line = 1;     // of the token last taken

    [[noreturn]] void reject(const std::string &why, int code = CUDA_ERROR_INVALID_PTX) const {
        throw Failure{code, format("line %d: %s", line, why.c_str())};
    }

    std::string take() {
        std::string taken = next;
        line = next_line;
        for (;; next_line += *rest++ == '\n') {
            if (rest[0] == '/' && rest[1] == '/') rest += strcspn(rest, "\n");
            if (!isspace(*rest)) break;
        }
        const char *start = rest;
        while (*rest && (isalnum(*rest) || strchr("._$%\"", *rest))) rest++;
        if (rest == start && *rest) rest++;
        next.assign(start, rest);
        return taken;
    }

    bool accept(const std::string &token) { return next == token && (take(), true); }

    void expect(const std::string &token) {
        if (std::string got = take(); got != token) reject("expected '" + token + "', found '" + got + "'");
    }

    // A float is given by its bits, as in 0f3F800000.
    s64 number() {
        bool negative = accept("-");
        std::string digits = take();
        char *end;
        u64 value = digits.starts_with("0f") ? strtoull(&digits[2], &end, 16) : strtoull(digits.c_str(), &end, 0);
        if (digits.empty() || *end) reject("'" + digits + "' is not a number");
        return negative ? -value : value;
    }

  private:
    const char *rest;
    int next_line = 1;
};

// The part of a declaration that follows .shared.
SharedArray shared_array(Tokens &in, bool dynamic) {
    in.expect(".align");
    u32 alignment = in.number();
    in.expect(".b8");
    std::string name = in.take();
    in.expect("[");
    u32 bytes = dynamic ? 0 : in.number();
    in.expect("]");
    in.expect(";");
    return {name, bytes, alignment, dynamic};
}

class KernelParser {
  public:
    KernelParser(Tokens &in, int target, int version, const std::vector<SharedArray> &shared) : in(in), version(version) {
        kernel.target = target;
        kernel.shared = shared;
    }

    Kernel parse() {
        header();
        block();
        kernel.code.push_back({.flow = Flow::exit, .line = in.line});
        for (auto &[pc, label] : jumps) {
            if (!labels.contains(label)) in.reject("unknown label " + label);
            kernel.code[pc].number = labels[label];
        }
        for (auto &array : kernel.shared) kernel.static_bytes += array.bytes;
        if (kernel.static_bytes > static_shared_limit) in.reject(kernel.name + " has too much static shared memory");
        return kernel;
    }

  private:
    struct Registers {
        char kind;
        s64 count;
        int declaration; // tells one block's register from another's of the same name
    };

    Tokens &in;
    int version, declarations = 0;
    Kernel kernel;
    std::map<std::string, Registers> registers; // by name, or by prefix and "<"
    std::map<std::string, int> parameters, labels, rows;
    std::map<int, std::string> jumps;

    char type() {
        std::string name = in.take();
        if (name == ".pred") return 'p';
        if (name == ".b16" || name == ".u16" || name == ".s16" || name == ".f16") return 'h';
        if (name == ".b32" || name == ".u32" || name == ".s32" || name == ".f32") return 'r';
        if (name == ".b64" || name == ".u64" || name == ".s64") return 'd';
        in.reject("unknown type " + name);
    }

    void header() {
        kernel.name = in.take();
        in.expect("(");
        while (!in.accept(")")) {
            if (!parameters.empty()) in.expect(",");
            in.expect(".param");
            char kind = type();
            if (kind != 'r' && kind != 'd') in.reject("parameters must have 32 or 64 bits");
            kernel.parameter_bytes.push_back(kind == 'd' ? 8 : 4);
            parameters[in.take()] = kernel.parameter_bytes.size() - 1;
        }
        if (in.accept(".maxntid")) {
            kernel.max_threads = in.number();
            while (in.accept(",")) kernel.max_threads *= in.number();
        }
        if (in.accept(".minnctapersm")) in.number();
        in.expect("{");
    }

    // What follows an opening brace. Its registers end with it.
    void block() {
        auto outer = registers;
        while (!in.accept("}")) statement();
        registers = outer;
    }

    void declare_registers() {
        char kind = type();
        do {
            std::string name = in.take();
            bool numbered = in.accept("<");
            registers[numbered ? name + "<" : name] = {kind, numbered ? in.number() : 0, declarations++};
            if (numbered) in.expect(">");
        } while (in.accept(","));
        in.expect(";");
    }

    void statement() {
        std::string word = in.take();
        if (word == "{") {
            block();
        } else if (word == ".reg") {
            declare_registers();
        } else if (word == ".shared") {
            kernel.shared.push_back(shared_array(in, false));
        } else if (word == ".pragma") {
            in.expect("\"nounroll\"");
            in.expect(";");
        } else if (word == "@") {
            guarded();
        } else if (in.accept(":")) {
            if (!labels.emplace(word, kernel.code.size()).second) in.reject("repeated label " + word);
        } else {
            instruction(word);
        }
    }

    // Only branches keep a guard. Any other instruction gets a branch around it.
    void guarded() {
        bool negated = in.accept("!");
        u32 predicate = declared('p');
        std::string name = in.take();
        int pc = kernel.code.size();
        if (name != "bra") {
            kernel.code.push_back({.flow = Flow::branch, .line = in.line, .number = pc + 2});
            negated = !negated;
        }
        instruction(name);
        kernel.code[pc].guarded = true;
        kernel.code[pc].negated = negated;
        kernel.code[pc].row[0] = predicate;
    }

    void instruction(const std::string &name) {
        static const Opcodes opcodes = all_opcodes();
        auto form = opcodes.lower_bound(name), end = opcodes.lower_bound(name + "!"); // a space sorts just before that
        if (form == end) in.reject("unknown instruction or directive '" + name + "'");
        std::vector<Failure> failures;
        for (const Tokens start = in; form != end; form++, in = start) {
            try {
                return decode(opcodes.find(name)->first, form->second);
            } catch (const Failure &failure) {
                failures.push_back(failure);
            }
        }
        throw failures.front();
    }

    // name must outlive the kernel.
    void decode(const std::string &name, const Opcode &opcode) {
        if (kernel.target < opcode.least_target) in.reject(format("%s needs .target sm_%d", name.c_str(), opcode.least_target));
        if (version < opcode.least_version) {
            in.reject(format("%s needs .version %d.%d", name.c_str(), opcode.least_version / 10, opcode.least_version % 10));
        }
        Instruction decoded = {.run = opcode.run, .flow = opcode.flow, .line = in.line, .name = name.c_str()};
        u32 *row = decoded.row;
        s32 *offset = decoded.offset;
        char before = '{';
        for (char letter : opcode.signature) {
            if (before != '{' && letter != '}') in.expect(",");
            before = letter;
            switch (letter) {
            case '{':
            case '}': in.expect({letter}); break;
            case 'i': decoded.number = in.number(); break;
            case 'l': jumps[kernel.code.size()] = in.take(); break;
            case 'm': *row++ = parameter(4); break;
            case 'n': *row++ = parameter(8); break;
            case 'a': *row++ = address(offset++, nullptr); break;
            case 's': *row++ = address(offset++, &decoded.short_address); break;
            default: *row++ = isupper(letter) ? declared(tolower(letter)) : source(letter);
            }
        }
        in.expect(";");
        decoded.destinations = std::ranges::count_if(opcode.signature, isupper);
        decoded.operands = row - decoded.row;
        if (decoded.flow == Flow::barrier && decoded.number != 0) in.reject("only barrier 0 is known");
        kernel.code.push_back(decoded);
    }

    u32 row_of(const std::string &name, bool wide) {
        auto [entry, is_new] = rows.try_emplace(name, kernel.rows);
        if (is_new) kernel.rows += wide ? 2 : 1;
        return entry->second;
    }

    u32 preset(Preset::Kind kind, u64 value, bool wide) {
        u32 unused = kernel.rows, row = row_of(format("%d %lu %d", kind, value, wide), wide);
        if (row == unused) kernel.presets.push_back({kind, value, wide, row});
        return row;
    }

    // find returns a register's declaration, or null.
    const Registers *find(const std::string &name) const {
        if (auto single = registers.find(name); single != registers.end()) return &single->second;
        size_t digits = name.find_last_not_of("0123456789") + 1;
        auto found = registers.find(name.substr(0, digits) + "<");
        return found != registers.end() && digits < name.size() && atol(&name[digits]) < found->second.count ? &found->second : nullptr;
    }

    u32 declared(char kind) {
        std::string name = in.take();
        const Registers *found = find(name);
        if (!found) in.reject("unknown register '" + name + "'");
        if (found->kind != kind) in.reject(name + " has the wrong size");
        return row_of(name + "/" + std::to_string(found->declaration), kind == 'd');
    }

    u32 source(char kind) {
        static const std::map<std::string, Preset::Kind> specials = {
            {"%tid", Preset::thread_index}, {"%ctaid", Preset::group_index}, {"%ntid", Preset::group_size}, {"%nctaid", Preset::grid_size}};
        if (in.next == "-" || isdigit(in.next[0])) {
            s64 value = in.number();
            return preset(Preset::constant, kind == 'p' ? -s64(value != 0) : value, kind == 'd');
        }
        for (size_t i = 0; (kind == 'd' || kind == 'r') && i < kernel.shared.size(); i++) {
            if (in.accept(kernel.shared[i].name)) return preset(Preset::constant, (i + 1) << shared_shift, kind == 'd');
        }
        if (kind == 'r' && in.next.find('.') != std::string::npos) {
            for (auto &[name, special] : specials) {
                for (int axis = 0; axis < 3; axis++) {
                    if (in.accept(name + "." + "xyz"[axis])) return preset(special, axis, false);
                }
            }
        }
        return declared(kind);
    }

    u32 parameter(int bytes) {
        in.expect("[");
        std::string name = in.take();
        in.expect("]");
        if (!parameters.contains(name)) in.reject("unknown parameter " + name);
        int number = parameters[name], size = kernel.parameter_bytes[number];
        if (size != bytes) in.reject(format("reads %d bytes of %s, which has %d", bytes, name.c_str(), size));
        return preset(Preset::parameter, number, bytes == 8);
    }

    // is_short is null where only 64 bits will do.
    u32 address(s32 *offset, bool *is_short) {
        in.expect("[");
        if (is_short) *is_short = find(in.next) && find(in.next)->kind == 'r';
        u32 base = source(is_short && *is_short ? 'r' : 'd');
        if (in.accept("+")) *offset = in.number();
        in.expect("]");
        return base;
    }
};

} // namespace

std::vector<Kernel> parse(const std::string &text, int max_target, int max_version) {
    Tokens in(text.c_str());
    int major, minor, target;
    char more;
    in.expect(".version");
    if (sscanf(in.take().c_str(), "%d.%d%c", &major, &minor, &more) != 2) in.reject("unknown .version");
    if (10 * major + minor > max_version) {
        in.reject(format(".version %d.%d is above the driver's %d.%d", major, minor, max_version / 10, max_version % 10),
                  CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
    }
    in.expect(".target");
    if (sscanf(in.take().c_str(), "sm_%d%c", &target, &more) != 1) in.reject("unknown .target");
    if (target > max_target) in.reject(format(".target sm_%d is above the device's sm_%d", target, max_target));
    in.expect(".address_size");
    in.expect("64");

    std::vector<Kernel> kernels;
    std::vector<SharedArray> shared;
    while (!in.next.empty()) {
        std::string directive = in.take();
        if (directive == ".extern" && shared.empty()) {
            in.expect(".shared");
            shared.push_back(shared_array(in, true));
        } else if (directive == ".visible") {
            in.expect(".entry");
            kernels.push_back(KernelParser(in, target, 10 * major + minor, shared).parse());
        } else {
            in.reject("unknown directive '" + directive + "'");
        }
    }
    return kernels;
}
