#include "base/json.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"

/* The outer object's members and their elements get a line each; what lies deeper stays on its line. */
enum {
    DEEPEST_WITH_OWN_LINE = 2,
    INDENT = 2,
    REPLACEMENT_CHARACTER = 0xfffd
};

static bool needs_escape(uint32_t c)
{
    return c == '"' || c == '\\' || c < 0x20 || (c >= 0x7f && c < 0xa0) || c == 0x2028 || c == 0x2029;
}

static void write_quoted(FILE *out, const char *text)
{
    const char *unwritten = text;
    fputc('"', out);
    for (size_t length = 0; *text; text += length) {
        uint32_t c = 0;
        length = wisp_utf8_decode(text, &c);
        if (length > 0 && !needs_escape(c))
            continue;
        fwrite(unwritten, 1, (size_t)(text - unwritten), out);
        if (length > 0 && (c == '"' || c == '\\'))
            fprintf(out, "\\%c", (int)c);
        else
            fprintf(out, "\\u%04" PRIx32, length > 0 ? c : REPLACEMENT_CHARACTER);
        length = WISP_MAX(length, 1);
        unwritten = text + length;
    }
    fputs(unwritten, out);
    fputc('"', out);
}

static void begin_value(struct wisp_json *json, const char *key)
{
    if (json->needs_comma)
        fputc(',', json->out);
    if (json->depth > 0 && json->depth <= DEEPEST_WITH_OWN_LINE)
        fprintf(json->out, "\n%*s", (int)json->depth * INDENT, "");
    else if (json->needs_comma)
        fputc(' ', json->out);
    if (key) {
        write_quoted(json->out, key);
        fputs(": ", json->out);
    }
    json->needs_comma = true;
}

static void begin_container(struct wisp_json *json, const char *key, char bracket)
{
    begin_value(json, key);
    fputc(bracket, json->out);
    json->depth++;
    json->needs_comma = false;
}

static void end_container(struct wisp_json *json, char bracket)
{
    json->depth--;
    if (json->needs_comma && json->depth < DEEPEST_WITH_OWN_LINE)
        fprintf(json->out, "\n%*s", (int)json->depth * INDENT, "");
    fputc(bracket, json->out);
    json->needs_comma = json->depth > 0;
    if (json->depth == 0)
        fputc('\n', json->out);
}

void wisp_json_begin_object(struct wisp_json *json, const char *key)
{
    begin_container(json, key, '{');
}

void wisp_json_end_object(struct wisp_json *json)
{
    end_container(json, '}');
}

void wisp_json_begin_array(struct wisp_json *json, const char *key)
{
    begin_container(json, key, '[');
}

void wisp_json_end_array(struct wisp_json *json)
{
    end_container(json, ']');
}

void wisp_json_string(struct wisp_json *json, const char *key, const char *value)
{
    begin_value(json, key);
    if (value)
        write_quoted(json->out, value);
    else
        fputs("null", json->out);
}

void wisp_json_number(struct wisp_json *json, const char *key, uint64_t value)
{
    begin_value(json, key);
    fprintf(json->out, "%" PRIu64, value);
}

void wisp_json_real(struct wisp_json *json, const char *key, double value)
{
    begin_value(json, key);
    if (isfinite(value))
        fprintf(json->out, "%.9g", value);
    else
        fputs("null", json->out);
}

void wisp_json_bool(struct wisp_json *json, const char *key, bool value)
{
    begin_value(json, key);
    fputs(value ? "true" : "false", json->out);
}
