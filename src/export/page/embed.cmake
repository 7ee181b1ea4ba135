# usage: cmake -DFOLDER=... -DOUTPUT=... -P embed.cmake
#
# Puts the style sheet and the scripts that page.html links to into it, and writes the result's
# bytes as the elements of a C array.
file(READ ${FOLDER}/page.html page)

function(inline pattern element)
    string(REGEX MATCHALL "${pattern}" links "${page}")
    foreach(link ${links})
        string(REGEX REPLACE "${pattern}" "\\1" name "${link}")
        file(READ ${FOLDER}/${name} contents)
        string(REPLACE "${link}" "<${element}>\n${contents}</${element}>" page "${page}")
    endforeach()
    set(page "${page}" PARENT_SCOPE)
endfunction()

inline("<link rel=\"stylesheet\" href=\"([a-z]+\\.css)\" />" style)
inline("<script src=\"([a-z]+\\.js)\"></script>" script)

string(HEX "${page}" bytes)
string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${bytes}")
file(WRITE ${OUTPUT} "${bytes}\n")
