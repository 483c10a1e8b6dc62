/* web/page.html with its style and script, as a string. cmake/Page.cmake writes the definition. */
#pragma once

/* Where the profile goes in, in this order. */
#define WISP_HTML_TEXT_SLOT "<!--text-->"
#define WISP_HTML_DATA_SLOT "<!--data-->"

extern const unsigned char wisp_html_template[];
